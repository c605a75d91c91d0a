export * from './handlers.ts';
export { serveWebhooks } from './serve-webhooks.ts';
export { AdmissionServer, type AdmissionServerOptions } from './server.ts';
