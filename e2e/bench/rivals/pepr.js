// A Pepr module with the same one rule. Pepr is no dependency of the project, so it comes from the folder PEPR_HOME.
import { createRequire } from 'node:module';

const { PEPR_HOME, PORT, GROUP } = process.env;
const { a, Capability, PeprModule } = createRequire(`${PEPR_HOME}/`)('pepr');

const capability = new Capability({ name: 'bench', description: 'One rule' });
capability
  .When(a.GenericKind, { group: GROUP, version: 'v1alpha1', kind: 'ProtectionRequest' })
  .IsCreated()
  .Validate((request) =>
    request.Raw.spec.replicationConfig.replicationProtocol === 'A' ? request.Deny() : request.Approve(),
  );

const pepr = { uuid: 'bench', onError: 'reject', alwaysIgnore: { namespaces: [] } };
// Pepr hands this to `listen` as it is. Given only a port, it would listen on every interface.
new PeprModule({ description: 'bench', pepr }, [capability], { deferStart: true }).start({
  port: Number(PORT),
  host: '127.0.0.1',
});
