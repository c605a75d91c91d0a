import { PRODUCT } from '@site-recovery/api';
import { OUR_JOBS } from './alerts.ts';

interface Panel {
  type: 'stat' | 'timeseries' | 'bargauge';
  title: string;
  expr: string;
  legend?: string;
  unit?: string;
  /** Any value above 0 is shown in red. */
  alarming?: boolean;
}

const ZONE = 'namespace=~"$zone"';
const PER_GROUP = '{{namespace}}/{{group}}';

const perGroup = (metric: string): string => `max by (namespace, group) (${metric}{${ZONE}})`;
const headline = (title: string, expr: string, alarming = true): Panel => ({ type: 'stat', title, expr, alarming });
const graph = (title: string, expr: string, legend: string, unit?: string): Panel => ({
  type: 'timeseries',
  title,
  expr,
  legend,
  unit,
});
const bars = (title: string, expr: string, legend = PER_GROUP): Panel => ({
  type: 'bargauge',
  title,
  expr,
  legend,
  unit: 's',
});

const ROWS: Panel[][] = [
  [
    headline('Groups ready to fail over', `sum(site_recovery_group_ready{${ZONE}})`, false),
    headline('Groups not ready', `sum(1 - site_recovery_group_ready{${ZONE}})`),
    headline('Sites unreachable', `sum(1 - site_recovery_site_reachable{${ZONE}})`),
    headline('VMs frozen', `sum(site_recovery_vm_frozen{${ZONE}})`),
    headline('Groups whose last failover failed', `sum(site_recovery_failover_last_failed{${ZONE}})`),
    headline('Groups whose last drill failed', `sum(site_recovery_drill_last_failed{${ZONE}})`),
  ],
  [
    graph('Groups by health', `sum by (health) (site_recovery_group_health{${ZONE}})`, '{{health}}'),
    graph('VMs by state', `count by (state) (site_recovery_vm_replication_state{${ZONE}})`, '{{state}}'),
  ],
  [
    graph(
      'The ten replicas furthest behind',
      `topk(10, site_recovery_vm_behind_bytes{${ZONE}})`,
      '{{vm_namespace}}/{{vm}}',
      'bytes',
    ),
    graph('Time without a second copy', perGroup('site_recovery_group_redundancy_lost_seconds'), PER_GROUP, 's'),
  ],
  [
    graph(
      'Failovers in the last hour',
      `sum by (mode, result) (increase(site_recovery_failovers_total{${ZONE}}[1h]))`,
      '{{mode}} {{result}}',
    ),
    bars('Duration of the last failover', perGroup('site_recovery_failover_last_duration_seconds')),
    bars('Duration of the last drill', perGroup('site_recovery_drill_last_duration_seconds')),
    bars('Time without a successful drill', `time() - ${perGroup('site_recovery_group_drilled_timestamp_seconds')}`),
  ],
  [
    graph(
      'Admission requests',
      `sum by (result) (rate(admission_requests_total{${OUR_JOBS}}[5m]))`,
      '{{result}}',
      'reqps',
    ),
    graph(
      'Admission latency, 99th percentile',
      `histogram_quantile(0.99, sum by (namespace, le) (rate(admission_request_duration_seconds_bucket{${OUR_JOBS}}[5m])))`,
      '{{namespace}}',
      's',
    ),
    bars(
      'Time until certificates expire',
      'min by (zone_namespace, site, certificate) (site_recovery_certificate_expiry_timestamp_seconds) - time()',
      '{{certificate}} {{zone_namespace}} {{site}}',
    ),
  ],
];

const GRID_WIDTH = 24;
const HEADLINE_HEIGHT = 4;
const ROW_HEIGHT = 8;

const datasource = { type: 'prometheus', uid: '${datasource}' };

const panels = ROWS.flatMap((row, rowIndex) =>
  row.map(({ type, title, expr, legend, unit = 'short', alarming }, column) => {
    const w = GRID_WIDTH / row.length;
    const y = rowIndex === 0 ? 0 : HEADLINE_HEIGHT + (rowIndex - 1) * ROW_HEIGHT;
    const steps = [{ color: 'green', value: null }, ...(alarming ? [{ color: 'red', value: 1 }] : [])];
    return {
      id: rowIndex * GRID_WIDTH + column + 1,
      type,
      title,
      datasource,
      gridPos: { x: column * w, y, w, h: rowIndex === 0 ? HEADLINE_HEIGHT : ROW_HEIGHT },
      targets: [{ refId: 'A', expr, legendFormat: legend, instant: type !== 'timeseries' }],
      fieldConfig: { defaults: { unit, min: 0, thresholds: { mode: 'absolute', steps } }, overrides: [] },
      options: type === 'bargauge' ? { orientation: 'horizontal' } : {},
    };
  }),
);

/** A Grafana dashboard. */
export const DASHBOARD = {
  uid: PRODUCT,
  title: 'Site Recovery',
  schemaVersion: 39,
  refresh: '30s',
  time: { from: 'now-6h', to: 'now' },
  templating: {
    list: [
      { name: 'datasource', label: 'Data source', type: 'datasource', query: 'prometheus' },
      {
        name: 'zone',
        label: 'Zone',
        type: 'query',
        datasource,
        query: 'label_values(site_recovery_site_reachable, namespace)',
        refresh: 2,
        multi: true,
        includeAll: true,
        current: { text: 'All', value: '$__all' },
      },
    ],
  },
  panels,
};
