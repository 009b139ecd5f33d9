// How health, problems and a box's heartbeat are shown. The console judges them, and the page only picks
// colours.

import {badge, el, quoted} from './dom.js';
import {age, spaced} from './format.js';

/** @type {Record<string, Tone>} */
export const healthTones = {
  unhealthy: 'bad',
  down: 'bad',
  unknown: 'warn',
  starting: 'busy',
  restarting: 'busy',
  upgrading: 'busy',
  paused: 'busy',
  stopping: 'busy',
  healthy: 'good',
  asleep: 'good',
  evicted: 'good',
  stopped: 'dim',
};

/** @param {Instance} instance */
export function healthBadge(instance) {
  return badge(instance.health, healthTones[instance.health] || 'dim');
}

/** @param {Instance} instance */
export function isAsleep(instance) {
  return instance.health === 'asleep' || instance.health === 'evicted';
}

/** @param {Instance} instance */
export function hasError(instance) {
  return instance.problems.some(problem => problem.severity === 'error');
}

/**
 * Returns the state of the move in flight, or else says so if the last one went wrong.
 * @param {Instance} instance
 */
export function moveBadge(instance) {
  const kinds = instance.problems.map(problem => problem.kind);
  if (instance.stuck) return badge('stuck', 'bad');
  if (instance.move) {
    const state = spaced(instance.move_state);
    if (instance.move.failed) return badge(`${state}, failed`, 'bad');
    if (hasError(instance)) return badge(state, 'bad');
    return badge(state, kinds.includes('move_waits') ? 'warn' : 'busy');
  }
  if (kinds.includes('writes_dropped')) return badge('writes dropped', 'bad');
  return kinds.includes('move_went_back') && badge('last move failed', 'bad');
}

/** @param {BoxStatus} box */
export function heardBadge(box) {
  const when = `${age(box.heard_ms)} ago`;
  if (box.contact === 'heard') return badge(when, 'good');
  return badge(`${when}, ${box.contact}`, box.contact === 'late' ? 'warn' : 'bad');
}

/** @param {BoxStatus} box */
export function instanceCount(box) {
  const href = `#/instances?${new URLSearchParams({search: `box:${box.box}`})}`;
  const asleep = box.asleep > 0 ? ` (${box.asleep} asleep)` : '';
  return el('a', {id: `box-${box.box}`, href}, `${box.instances}${asleep}`);
}

/**
 * @param {string} host
 * @param {string} place Makes the id unique, by which a link keeps the focus through an update.
 */
export function hostLink(host, place) {
  // A narrow column then breaks the name at a dot, and not within a word.
  const labels = host.split(/(?=\.)/).flatMap(label => [label, el('wbr')]);
  return el('a', {id: `${place}-${host}`, href: `#/instances/${host}`}, ...labels);
}

/**
 * @param {Bytes} command
 * @param {string|null} box The only box on which it works, if any.
 */
export function commandLine(command, box) {
  const label = el('span', {class: 'dim'}, box ? `Run on ${box}: ` : 'Run: ');
  return el('div', {}, label, el('code', {}, quoted(command)));
}

/**
 * @param {Problem[]} problems
 * @param {boolean} namesSubject Whether each says which instance or box it is about.
 */
export function problemList(problems, namesSubject) {
  const entries = problems.map(problem => {
    const subject = problem.host ?
        hostLink(problem.host, problem.kind) :
        el('a', {id: `${problem.kind}-${problem.box}`, href: '#/boxes'}, `box ${problem.box}`);
    const tone = problem.severity === 'error' ? 'bad' : 'warn';
    const head = el('div', {class: 'row'}, badge(problem.severity, tone), namesSubject && subject);
    return el(
        'li', {class: `callout ${tone}-edge`}, head, el('p', {}, quoted(problem.summary)),
        commandLine(problem.command, problem.run_on));
  });
  return entries.length > 0 && el('ul', {class: 'problems'}, ...entries);
}
