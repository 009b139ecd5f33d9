// What came of an instance's moves: the result of the last one with the step to take next, and a timeline of
// the recent ones.

import {badgeOf} from './details.js';
import {el, facts, quoted} from './dom.js';
import {duration, moment} from './format.js';
import {commandLine} from './health.js';

/** @param {{pause_ms: number|null, pause_is_partial: boolean}} move */
function pauseOf(move) {
  return move.pause_ms !== null && `${move.pause_is_partial ? 'at least ' : ''}${duration(move.pause_ms)}`;
}

/**
 * @param {string} host
 * @param {DroppedWrites} dropped
 */
export function droppedWrites(host, {box, path}) {
  const place = path === '' ? 'under parked/' : el('span', {}, 'at ', el('code', {}, quoted(path)));
  return el(
      'div', {id: 'dropped', class: 'callout bad-edge'},
      el('strong', {class: 'bad'}, `The writes on ${box} were dropped.`),
      el('p', {},
         `Whatever the app wrote there is not in the data that it uses now. Once its agent runs, ${box} `,
         'parks that copy ', place, '. To keep a write, copy it from there. This lists what is parked:'),
      commandLine(`rehome prune ${host}`, box));
}

/**
 * @param {View} view
 * @param {LastMove} last
 */
function nextStep(view, last) {
  if (last.outcome === 'done') return false;
  if (last.lost.includes(view.holder) && !last.from_eviction) {
    const advice =
        `Nothing serves the instance until ${view.holder} is back. If it has a standby copy, land that:`;
    return el('div', {}, advice, commandLine(`rehome relocate ${view.host} --to DEST`, null));
  }
  const where =
      `It is back on ${last.source}${last.dropped || last.warning !== '' ? '' : ', with every write'}.`;
  if (last.lost.includes(last.target))
    return `${where} Bring ${last.target} back and start its agent, or move to another box.`;
  const advice =
      `${where} Mend the cause, if there was one, and move again. A dry run shows what is in the way:`;
  return el(
      'div', {}, advice, commandLine(`rehome move run ${view.host} --to ${last.target} --dry-run`, null));
}

/**
 * The warning of a move that dropped writes mostly repeats what is said above it, so it starts folded.
 * @param {LastMove} last
 */
function warningOf(last) {
  const words = el('span', {class: 'warn'}, quoted(last.warning));
  return last.dropped ? el('details', {}, el('summary', {}, 'In full'), words) : words;
}

/** @param {View} view */
export function lastResult(view) {
  const last = view.last;
  if (view.id || !last) return false;
  const result = facts({
    'Move': el('span', {}, `from ${last.source} to ${last.target} `, badgeOf(last.outcome)),
    'Ended': moment(last.ended_at),
    'Pause': pauseOf(last),
    'Reason': quoted(last.reason),
    'Lost': last.from_eviction ? '' : last.lost.join(', '),
    'Build': quoted(last.upgrade),
    'Warning': last.warning !== '' && warningOf(last),
    'Next': nextStep(view, last),
  });
  return el('div', {class: 'stack'}, last.dropped && droppedWrites(view.host, last.dropped), result);
}

/**
 * Draws a move as a bar, with its pause as a bar below it on the same scale.
 * @param {number} length
 * @param {number} pause
 * @param {number} longest
 */
function bars(length, pause, longest) {
  /**
   * @param {string} look
   * @param {number} milliseconds
   */
  function bar(look, milliseconds) {
    const made = el('div', {class: `bar ${look}`});
    // The content security policy forbids a style attribute, but not this.
    made.style.width = `${Math.min(100, 100 * milliseconds / longest)}%`;
    return made;
  }
  return el('div', {'aria-hidden': 'true'}, bar('whole', length), pause > 0 && bar('pause', pause));
}

/**
 * Lists the moves, newest first.
 * @param {PastMove[]} moves
 */
export function recentMoves(moves) {
  // Two boxes' clocks may disagree, and a move lasts at least as long as its pause.
  const lengths = moves.map(
      move => Math.max(1, move.pause_ms || 0, Date.parse(move.ended_at) - Date.parse(move.started_at)));
  const entries = moves.map((move, at) => {
    const title = el('span', {}, `${move.source} → ${move.target} `, badgeOf(move.outcome));
    const pause = pauseOf(move);
    return el(
        'li', {class: move.outcome === 'done' ? 'past' : 'failed'},
        el('div', {class: 'whole-row'},
           el('div', {class: 'spread'}, title, el('span', {class: 'dim'}, moment(move.started_at))),
           bars(lengths[at], move.pause_ms || 0, Math.max(...lengths)),
           el('div', {class: 'dim'}, `${move.mode}, took ${duration(lengths[at])}`,
              pause && el('span', {class: 'warn'}, `, pause ${pause}`)),
           move.dropped &&
               el('div', {class: 'warn'},
                  `The writes on ${move.dropped.box} were dropped, and are parked there`,
                  move.dropped.path && ` in ${move.dropped.path}`)));
  });
  return entries.length > 0 && el('ol', {class: 'timeline'}, ...entries.reverse());
}
