import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { counter, errorMessage, gauge, type Logger, pause } from '@site-recovery/kube';

const expiry = gauge('webhook_certificate_expiry_timestamp_seconds', 'When the serving certificate expires.');
const reloadsTotal = counter('webhook_certificate_reloads_total', 'Certificates loaded or refused.', ['result']);

export interface KeyPair {
  cert: string;
  key: string;
}

/** Follows tls.crt and tls.key in a folder. It polls, since the kubelet swaps a Secret's files behind a symlink. */
export class CertificateWatcher {
  private readonly directory: string;
  private readonly log: Logger;
  private readonly install: (pair: KeyPair) => void;
  private current?: KeyPair;
  private problem?: string;

  /** `install` throws to refuse a pair. */
  constructor(directory: string, log: Logger, install: (pair: KeyPair) => void) {
    this.directory = directory;
    this.log = log;
    this.install = install;
  }

  get hasCertificate(): boolean {
    return this.current !== undefined;
  }

  async poll(intervalMs: number, signal: AbortSignal): Promise<void> {
    for (await pause(intervalMs, signal); !signal.aborted; await pause(intervalMs, signal)) await this.reload();
  }

  async reload(): Promise<void> {
    try {
      const read = (file: string): Promise<string> => readFile(join(this.directory, file), 'utf8');
      const [cert, key] = await Promise.all([read('tls.crt'), read('tls.key')]);
      if (cert !== this.current?.cert || key !== this.current.key) this.adopt({ cert, key });
      this.problem = undefined;
    } catch (error) {
      const cause = errorMessage(error);
      if (cause === this.problem) return;
      this.problem = cause;
      reloadsTotal.inc({ result: 'refused' });
      const outcome = this.current ? 'keeping the last good one' : 'waiting for one';
      this.log.warn({ directory: this.directory, cause }, `no usable serving certificate; ${outcome}`);
    }
  }

  private adopt(pair: KeyPair): void {
    const certificate = new X509Certificate(pair.cert);
    if (!certificate.checkPrivateKey(createPrivateKey(pair.key))) throw new Error('tls.key does not match tls.crt');
    const { validTo, serialNumber } = certificate;
    const expiresAt = Date.parse(validTo);
    if (expiresAt < Date.now()) throw new Error(`the certificate expired on ${validTo}`);
    this.install(pair);
    this.current = pair;
    expiry.set(expiresAt / 1000);
    reloadsTotal.inc({ result: 'loaded' });
    this.log.info({ serialNumber, validTo }, 'loaded the serving certificate');
  }
}
