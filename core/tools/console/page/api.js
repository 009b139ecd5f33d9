// Requests to the console. A session is a cookie that no script can read, together with a proof that no other
// site or port can read, and each request needs both.

import {textOf} from './format.js';

const proofKey = `rehome-proof ${location.pathname}`;
const patience = 30000;
const longestPath = 3000;

export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} sentence
   */
  constructor(code, sentence) {
    super(sentence);
    this.code = code;
  }
}

/**
 * A request without a valid session gets the same 404 as an unknown route.
 * @param {unknown} error
 */
export function isTurnedAway(error) {
  return error instanceof Refusal && error.code === 'not_found';
}

/**
 * Whether the console or its store could not be reached, as opposed to a refusal of the request itself.
 * @param {unknown} error
 */
export function isOutage(error) {
  return error instanceof Refusal && ['no_answer', 'store_unavailable'].includes(error.code);
}

/** @param {unknown} error */
export function sentenceOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {string} path
 * @param {RequestInit} request
 * @returns {Promise<any>}
 */
async function send(path, request) {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), patience);
  let reply;
  let body;
  try {
    reply = await fetch(`v1/${path}`, {...request, signal: limit.signal});
    body = await reply.json();
  } catch (error) {
    const doubt = request.method === 'GET' ? '' : ', so the request may or may not have taken effect';
    throw new Refusal('no_answer', `the console did not answer${doubt}`);
  } finally {
    clearTimeout(timer);
  }
  if (!reply.ok) throw new Refusal(body.code, textOf(body.error || reply.statusText));
  return body;
}

/**
 * @param {string} method
 * @param {string} path Below v1/.
 * @param {object} [body]
 */
export async function ask(method, path, body) {
  // The console would not read so long a request, and its answer would look like the end of the session.
  if (path.length > longestPath) throw new Refusal('invalid_request', 'that is too long a name or search');
  const headers = {'Rehome-Proof': localStorage.getItem(proofKey) || ''};
  return send(path, {method, headers, body: body && JSON.stringify(body)});
}

/** @param {string} host */
export function instancePath(host) {
  // A browser would resolve "." and ".." to another route.
  if (/^\.+$/.test(host)) throw new Refusal('invalid_request', 'that is not a host name');
  return `instances/${encodeURIComponent(host)}`;
}

/** @param {string} host */
export function movePath(host) {
  return `${instancePath(host)}/move`;
}

export function hasSession() {
  return localStorage.getItem(proofKey) !== null;
}

export function forgetSession() {
  localStorage.removeItem(proofKey);
}

/** @param {string} token */
export async function logIn(token) {
  const headers = {Authorization: `Bearer ${encodeURIComponent(token)}`};
  /** @type {{proof: string}} */
  const session = await send('session', {method: 'POST', headers});
  localStorage.setItem(proofKey, session.proof);
}

/** The browser forgets the session even if the console could not end it, and this then throws. */
export async function logOut() {
  const asked = ask('DELETE', 'session');
  forgetSession();
  await asked.catch(error => {
    if (!isTurnedAway(error)) throw error;
  });
}
