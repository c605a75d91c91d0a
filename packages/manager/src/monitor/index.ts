export { startMonitor } from './controller.ts';
