// All of these exist only inside the test's own network namespace.
export const NODE_NAME = 'node';
export const NODE_IP = '10.87.0.1';
export const POD_CIDR = '10.88.0.0/24';
export const SERVICE_CIDR = '10.96.0.0/24';
export const KUBERNETES_SERVICE_IP = '10.96.0.1';
