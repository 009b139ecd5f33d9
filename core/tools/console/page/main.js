// Shows the pane that the address names, and keeps it up to date.

import {forgetSession, hasSession, isTurnedAway, logOut, sentenceOf} from './api.js';
import {boxesPane} from './boxes.js';
import {byId, show} from './dom.js';
import {moment} from './format.js';
import {instancePane} from './instance.js';
import {instancesPane} from './instances.js';
import {loginForm} from './login.js';
import {overviewPane} from './overview.js';

// After this long without an answer, what the page shows can no longer be trusted.
const longestSilence = 3000;

/** @type {Pane|null} */
let current = null;
let isHurried = false;
let wake = () => {};

/** Schedules a refresh of the pane as soon as possible. */
function hurry() {
  isHurried = true;
  wake();
}

/** @param {number} interval */
function rest(interval) {
  return new Promise(resolve => {
    wake = () => resolve(null);
    if (!document.hidden) setTimeout(wake, interval);
  });
}

/**
 * Says why the page is out of date and drains its colours, so that nothing old passes for healthy.
 * @param {string} why Empty if it is up to date.
 * @param {string|null} since When it last was.
 */
function showTrouble(why, since) {
  show(
      byId('trouble'),
      why && `This is not up to date: ${why}.${since ? ` It is from ${moment(since)}.` : ''}`);
  byId('main').classList.toggle('stale', why !== '');
}

/** @param {Pane} pane */
async function keepUpToDate(pane) {
  /** @type {string|null} */
  let updatedAt = null;
  const showSilence = () =>
      current === pane && showTrouble('the console or its store does not answer', updatedAt);
  while (current === pane) {
    isHurried = false;
    const alarm = setTimeout(showSilence, longestSilence);
    const error = await pane.refresh().catch(thrown => thrown);
    clearTimeout(alarm);
    if (current !== pane) return;
    if (isTurnedAway(error)) {
      forgetSession();
      showLogin('The session has ended.');
      return;
    }
    if (!error) updatedAt = new Date().toISOString();
    showTrouble(error ? sentenceOf(error) : '', updatedAt);
    if (!isHurried) await rest(pane.interval);
  }
}

/**
 * @param {string} title
 * @param {Node[]} nodes
 */
function replaceAll(title, nodes) {
  document.title = `${title} · rehome`;
  byId('nav').hidden = !hasSession();
  showTrouble('', null);
  byId('main').replaceChildren(...nodes);
  const first = byId('main').querySelector('[autofocus]') || byId('main').querySelector('h1');
  if (first instanceof HTMLElement) first.focus();
}

/** @param {string} notice */
function showLogin(notice) {
  current = null;
  replaceAll('Log in', [loginForm(notice, route)]);
}

function route() {
  if (!hasSession()) {
    showLogin('');
    return;
  }
  const [path, query] = location.hash.split('?');
  const [, section, host] = path.split('/');
  const shown = ['instances', 'boxes'].includes(section) ? section : 'overview';
  if (shown === 'instances') {
    current = host ? instancePane(host, hurry) : instancesPane(new URLSearchParams(query), hurry);
  } else {
    current = shown === 'boxes' ? boxesPane(hurry) : overviewPane();
  }
  for (const link of byId('nav').querySelectorAll('a')) link.removeAttribute('aria-current');
  byId(`to-${shown}`).setAttribute('aria-current', 'page');
  replaceAll(current.title, current.nodes);
  keepUpToDate(current);
}

byId('log-out').addEventListener('click', () => {
  logOut().catch(error => {
    if (hasSession()) return;
    showLogin(
        `The login may still be valid on the server: ${sentenceOf(error)}. Revoke its token to end it.`);
  });
  showLogin('');
});
document.addEventListener('visibilitychange', hurry);
window.addEventListener('hashchange', route);
// Another tab has logged in or out.
window.addEventListener('storage', route);
route();
