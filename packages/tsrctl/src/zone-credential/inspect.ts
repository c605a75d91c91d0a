import { isForbidden, isUnauthorized, leases, namespaces, selfSubjectReviews } from '@site-recovery/kube';
import { CLAIM_LEASE, siteGaps } from '@site-recovery/manifests';
import { CliError, EXIT } from '../cli/errors.ts';
import { Output } from '../cli/output.ts';
import { connect } from '../connect.ts';
import { connectAsZone, type CredentialOptions } from './store.ts';

// The list of missing permissions accounts for it.
function unlessForbidden(error: unknown): undefined {
  if (!isForbidden(error)) throw error;
  return undefined;
}

export async function inspectCredential(options: CredentialOptions): Promise<void> {
  const client = await connectAsZone(connect(options), options);
  const { status } = await client.create(selfSubjectReviews, {}).catch((error: unknown) => {
    if (!isUnauthorized(error)) throw error;
    throw new CliError(
      `${client.server} does not accept the credential`,
      'Replace it with tsrctl zone-credential rotate.',
    );
  });
  const report = {
    server: client.server,
    user: status?.userInfo?.username,
    version: (await client.request<{ gitVersion: string }>('GET', '/version')).gitVersion,
    clusterUid: (await client.get(namespaces, { name: 'kube-system' }).catch(unlessForbidden))?.metadata.uid,
    claimedBy: (await client.get(leases, CLAIM_LEASE).catch(unlessForbidden))?.spec?.holderIdentity,
    missingPermissions: await siteGaps(client),
  };
  const gaps = report.missingPermissions.join('. ');
  const lines = [
    `Server:       ${report.server}`,
    `User:         ${report.user ?? '-'}`,
    `Kubernetes:   ${report.version}`,
    `Cluster UID:  ${report.clusterUid ?? '-'}`,
    `Claimed by:   ${report.claimedBy ?? '-'}`,
    `Permissions:  ${gaps ? `${gaps}. Run tsrctl zone-credential rotate --refresh-rbac` : 'complete'}`,
  ];
  new Output(options).result(report, lines.join('\n'));
  if (gaps) process.exitCode = EXIT.failed;
}
