#!/usr/bin/env node
// Charges each order at the payment gateway, behind the broker's circuit breaker.

import { randomUUID } from 'node:crypto';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

import grpc from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

/** @import { ProtoGrpcType } from './types/broker.js' */
/** @import { BrokerClient } from './types/weir/v1/Broker.js' */
/** @import { Delivery__Output as Delivery } from './types/weir/v1/Delivery.js' */
/** @import { Settlement } from './types/weir/v1/Settlement.js' */
/** @import { SubscribeResponse__Output as Response } from './types/weir/v1/SubscribeResponse.js' */
/** @import { SubscribeStart } from './types/weir/v1/SubscribeStart.js' */

// Four calls that time out still fit in the queue's lease of 30 s, so no lease needs extending.
const prefetch = 4;
const callTimeoutMs = 5000;

/** @param {string} what */
function say(what) {
  console.log(`node      ${what}`);
}

/**
 * @param {string} gateway
 * @param {string} order
 * @returns {Promise<unknown>}
 */
function charge(gateway, order) {
  const [host, port] = gateway.split(':');
  const call = connect({ host, port: Number(port), timeout: callTimeoutMs });
  call.write(`${order}\n`);
  return new Promise((resolve, reject) => {
    call.on('data', resolve);
    call.on('error', reject);
    call.on('end', () => reject(new Error('the gateway hung up')));
    call.on('timeout', () => reject(new Error('the gateway timed out')));
  }).finally(() => call.destroy());
}

/**
 * @param {string} gateway
 * @param {Delivery} delivery
 * @returns {Promise<Settlement>}
 */
async function handle(gateway, { receipt, message }) {
  const order = message?.body.toString() ?? '';
  try {
    await charge(gateway, order);
  } catch (error) {
    say(`could not charge ${order}: ${error}`);
    return { receipt, action: 'NACK', error: { type: 'gateway-down', text: String(error) } };
  }
  say(`charged ${order}`);
  return { receipt, action: 'ACK' };
}

/**
 * Works through one stream, until it ends.
 * @param {BrokerClient} broker
 * @param {SubscribeStart} start
 * @param {string} gateway
 */
async function consume(broker, start, gateway) {
  const stream = broker.Subscribe();
  stream.write({ start, prefetch });
  /** @type {Delivery[]} */
  const unstarted = [];
  let unanswered = 0;

  /** @param {Settlement} settlement */
  function settle(settlement) {
    unanswered += 1;
    stream.write({ settlements: [settlement] });
  }

  for await (const response of /** @type {AsyncIterable<Response>} */ (stream)) {
    if (response.subscribed) say(`subscribed as ${start.subscriberId}`);
    for (const { results } of response.settled) {
      unanswered -= 1;
      if (results[0].error) say(results[0].error.message);
    }
    if (response.breaker) say(`breaker ${response.breaker.state.toLowerCase()}`);
    if (response.breaker?.state === 'OPEN') {
      for (const { receipt } of unstarted.splice(0)) settle({ receipt, action: 'RELEASE' });
    }
    unstarted.push(...response.deliveries);
    // The broker tells of an opening before it answers the nack that caused it, so waiting for
    // answers spares a dead gateway the orders that are already here.
    const next = unanswered === 0 && unstarted.shift();
    if (next) settle(await handle(gateway, next));
  }
}

/** @param {string} gateway */
async function main(gateway) {
  // package.json generates the types with the same options.
  const definition = loadSync('weir/v1/broker.proto', {
    includeDirs: [fileURLToPath(new URL('../../../proto', import.meta.url))],
    defaults: true,
    enums: String,
  });
  const { weir } = /** @type {ProtoGrpcType} */ (
    /** @type {unknown} */ (grpc.loadPackageDefinition(definition))
  );
  const broker = new weir.v1.Broker(
    process.env.WEIR_SERVER ?? '127.0.0.1:7400',
    grpc.credentials.createInsecure(),
    { 'grpc.max_reconnect_backoff_ms': 1000, 'grpc.keepalive_time_ms': 30_000 },
  );
  const start = {
    source: 'orders',
    name: 'node',
    // The same on every stream, so that the broker ends the old one if it still thinks it open.
    subscriberId: randomUUID(),
    breaker: { threshold: 3, tripTimeout: { seconds: 2 }, circuit: 'payments' },
  };
  for (;;) {
    await consume(broker, start, gateway).catch((/** @type {grpc.ServiceError} */ error) => {
      if (error.code !== grpc.status.UNAVAILABLE) fail(error.details ?? error.stack);
      say(`reconnecting: ${error.details}`);
    });
    await sleep(1000);
  }
}

/** @param {string} message */
function fail(message) {
  console.error(message);
  process.exit(1);
}

if (process.argv.length !== 3) fail('usage: worker.js GATEWAY_HOST:PORT');
await main(process.argv[2]);
