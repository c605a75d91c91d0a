{{- define "site-recovery.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ or .tag $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}
