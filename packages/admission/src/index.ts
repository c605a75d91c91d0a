export * from './handlers.ts';
export { serveWebhooks } from './serve-webhooks.ts';
export { AdmissionServer } from './server.ts';
