// The least that an admission webhook on express can be.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import express from 'express';

const { SSL_KEY_PATH, SSL_CERT_PATH, PORT } = process.env;

const app = express().post('/validate/bench', express.json(), ({ body: { apiVersion, kind, request } }, response) => {
  const allowed = request.object.spec.replicationConfig.replicationProtocol !== 'A';
  response.json({ apiVersion, kind, response: { uid: request.uid, allowed } });
});

const tls = { key: readFileSync(SSL_KEY_PATH), cert: readFileSync(SSL_CERT_PATH) };
createServer({ ...tls, keepAliveTimeout: 120_000 }, app).listen(Number(PORT), '127.0.0.1');
