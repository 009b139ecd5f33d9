// Starting the drain of a box, and showing its progress.

import {confirmed} from './confirm.js';
import {badge, button, byId, el, quoted, table} from './dom.js';
import {counted, duration, size} from './format.js';
import {heardBadge, hostLink} from './health.js';

/** @type {Record<string, [string, Tone]>} */
const results = {
  held_up: ['held up', 'bad'],
  back: ['back home', 'bad'],
  refused: ['refused', 'bad'],
  unhealthy: ['moved, but unhealthy', 'bad'],
  moving: ['moving', 'busy'],
  waiting: ['waiting', 'dim'],
  moved: ['moved', 'good'],
};
const mostRows = 50;

/**
 * Asks where the instances should go, and returns the body of the request, or null if the operator cancels.
 * @param {BoxStatus} box
 * @param {BoxStatus[]} targets
 */
export async function askForDrain(box, targets) {
  // Nothing is ticked unless there is no choice, since the region that data goes to may matter.
  const ticks = targets.map(each => el('input', {id: `to-${each.box}`, type: 'checkbox', value: each.box}));
  if (ticks.length === 1) ticks[0].checked = true;
  const keepGoing = el('input', {id: 'keep-going', type: 'checkbox'});
  const what =
      `This cordons ${box.box}, and moves its ${counted(box.instances, 'instance')} live, each to the ` +
      'ticked box with the most room. Each app pauses for a moment.';
  const choices = targets.map(
      (each, at) =>
          el('label', {}, ticks[at], ` ${each.box}, in ${each.region} `,
             each.contact !== 'heard' && heardBadge(each)));
  const answer = confirmed(
      'Drain', box.box, el('p', {}, what), el('fieldset', {}, el('legend', {}, 'Move them to'), ...choices),
      el('label', {}, keepGoing, ' Go on with the others if one fails'));
  const requireTick = () => byId('go-ahead').toggleAttribute('disabled', !ticks.some(tick => tick.checked));
  for (const tick of ticks) tick.addEventListener('change', requireTick);
  requireTick();
  if (!await answer) return null;
  return {to: ticks.filter(tick => tick.checked).map(tick => tick.value), keep_going: keepGoing.checked};
}

/**
 * @param {Drain} drain
 * @param {number} moved
 */
function stateOf(drain, moved) {
  if (drain.running) return badge('draining', 'busy');
  return moved === drain.instances.length && drain.trouble === '' ? badge('done', 'good') :
                                                                    badge('not finished', 'bad');
}

/**
 * @param {Drain} drain
 * @param {DrainEntry} entry
 */
function rowOf(drain, entry) {
  const [word, tone] = results[entry.result];
  // A drain that has ended no longer follows its moves.
  const ended = {waiting: 'not tried', moving: 'was moving'}[entry.result];
  return [
    hostLink(entry.host, `drain-${drain.box}`),
    ended && !drain.running ? badge(ended, 'dim') : badge(word, tone), entry.target, size(entry.bytes),
    entry.pause_ms !== null && duration(entry.pause_ms), quoted(entry.reason)
  ];
}

/**
 * @param {Drain} drain
 * @param {() => unknown} stop
 */
export function drainProgress(drain, stop) {
  const all = drain.instances;
  const moved = all.filter(entry => entry.result === 'moved').length;
  const order = Object.keys(results);
  const shown = [...all].sort((one, other) => order.indexOf(one.result) - order.indexOf(other.result));
  const rows = shown.slice(0, mostRows).map(entry => rowOf(drain, entry));
  const again = !drain.running && moved < all.length && ' Drain it again to go on with the rest.';
  return [
    el('div', {class: 'row'}, el('h2', {}, `Drain of ${drain.box} to ${drain.to.join(', ')}`),
       stateOf(drain, moved), drain.running && button(`stop-drain-${drain.box}`, 'Stop the drain', '', stop)),
    el('p', {}, `${moved} of ${all.length} moved.`, again),
    el('progress', {'aria-label': 'Instances moved', max: `${Math.max(1, all.length)}`, value: `${moved}`}),
    drain.trouble !== '' && el('p', {class: 'warn sentence'}, quoted(drain.trouble)),
    rows.length > 0 && table(['Host', 'Result', 'To', 'Size', 'Pause', 'Reason'], rows),
    all.length > mostRows && el('p', {class: 'dim'}, `And ${all.length - mostRows} more.`),
  ];
}
