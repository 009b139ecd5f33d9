// Shows the pane that the address names, and keeps it up to date.

import {forgetSession, hasSession, isTurnedAway, logOut, sentenceOf} from './api.js';
import {boxesPane} from './boxes.js';
import {byId, show} from './dom.js';
import {instancesPane} from './instances.js';
import {loginForm} from './login.js';
import {movePane} from './move.js';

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

/** @param {Pane} pane */
async function keepUpToDate(pane) {
  while (current === pane) {
    isHurried = false;
    const error = await pane.refresh().catch(thrown => thrown);
    if (current !== pane) return;
    if (isTurnedAway(error)) {
      forgetSession();
      showLogin('The session has ended.');
      return;
    }
    show(byId('trouble'), error && `This is not up to date: ${sentenceOf(error)}.`);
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
  show(byId('trouble'));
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
  const showsBoxes = section === 'boxes';
  if (showsBoxes) {
    current = boxesPane();
  } else {
    current = host ? movePane(host, hurry) : instancesPane(new URLSearchParams(query), hurry);
  }
  byId(showsBoxes ? 'to-instances' : 'to-boxes').removeAttribute('aria-current');
  byId(showsBoxes ? 'to-boxes' : 'to-instances').setAttribute('aria-current', 'page');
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
