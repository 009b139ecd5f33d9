// The read-only sections of an instance's pane.

import {badge, el, facts, quoted, table} from './dom.js';
import {age, duration, moment, size, spaced} from './format.js';
import {courses} from './timeline.js';

/** @type {Record<string, Tone>} */
const tones = {
  ok: 'good',
  done: 'good',
  waiting: 'busy',
  pending: 'busy',
  undone: 'warn',
  stubbed: 'warn',
  aborted: 'warn',
  rolled_back: 'bad',
  failed: 'bad',
};

/** @param {string} name */
export function badgeOf(name) {
  return badge(spaced(name), tones[name] || 'dim');
}

/**
 * Returns a heading with its content, or nothing if there is no content.
 * @param {string} heading
 * @param {Child} content
 */
export function titled(heading, content) {
  return content ? [el('h2', {}, heading), content] : [];
}

/**
 * @param {View} view
 * @param {MoveEvent[]} events
 */
function pauseOf(view, events) {
  const stop = events.find(event => event.to === 'stopping');
  if (view.from_eviction) return 'requests wait until the data has landed';
  if (view.copied_at) return 'since the source was lost';
  if (!stop) return 'none; the app has not been stopped';
  const paused = courses.live.slice(courses.live.indexOf('stopping'), courses.live.indexOf('probing'));
  const isUnderWay = paused.includes(view.state);
  return isUnderWay ? `since ${moment(stop.at)}` : 'shown when the move ends';
}

/** @param {Restart} restart */
function restartOf(restart) {
  const build = restart.version === '@channel' ? 'the channel’s build' : restart.version;
  const what = restart.order || (build ? `upgrade to ${build}` : 'restart');
  const pause = restart.pause_ms === null ? '' : `, pause ${duration(restart.pause_ms)}`;
  return el(
      'span', {}, quoted(`${what} at ${moment(restart.requested_at)}${pause}`), ' ',
      badgeOf(restart.outcome));
}

/**
 * Says what an operator last asked for while the health cannot show whether the box has done it.
 * @param {Instance} instance
 */
function wishOf({health, wanted, box}) {
  if (health !== 'unknown') return false;
  if (wanted === 'running') return wanted;
  return el('span', {class: 'warn'}, `${wanted}; the app may still run until the agent of ${box} is back`);
}

/** @param {Details} details */
export function app({status, restart}) {
  const exit = status.last_exit_at && `; last exit at ${moment(status.last_exit_at)}: ${status.last_exit}`;
  return facts({
    'Health': el('span', {}, status.health, status.reason !== '' && ': ', quoted(status.reason)),
    'Wanted': wishOf(status),
    'Restarts': `${status.restarts}${exit || ''}`,
    'Asked for': restart && restartOf(restart),
    'App': status.app,
    'Box': `${status.box}, in ${status.region}`,
    'Size': status.bytes !== null && size(status.bytes),
    'Standby': status.standby_age_ms === null ? 'none reported' : `${age(status.standby_age_ms)} old`,
  });
}

/**
 * @param {View} view
 * @param {MoveEvent[]} events The events of the move in flight.
 */
export function summary(view, events) {
  if (view.staging)
    return facts({'Staged': `to ${view.staging.target}, ${view.staging.ready ? 'ready' : 'being sent'}`});
  return view.id !== null && facts({
           'Move': `${view.copied_at ? 'relocation' : view.mode}, from ${view.source} to ${view.target}`,
           'Data': view.copied_at &&
               `the ${view.from_eviction ? 'evicted' : 'standby'} copy of ${moment(view.copied_at)}`,
           'Id': view.id,
           'Asked by': quoted(view.requested_by),
           'Pause': pauseOf(view, events),
           'Goes back': quoted(view.reason),
           'Lost': view.from_eviction ? '' : view.lost.join(', '),
         });
}

/** @param {View} view */
export function obstacle(view) {
  if (view.stuck !== null) return el('p', {class: 'bad'}, 'Stuck: ', quoted(view.stuck));
  if (view.failed) return el('p', {class: 'bad'}, 'Failed: ', quoted(view.waiting));
  if (view.waiting !== '') return el('p', {class: 'dim'}, 'Waiting: ', quoted(view.waiting));
  // The agents close a live move themselves, unless one of its boxes is lost.
  if (view.next !== 'finish' || (view.mode === 'live' && view.lost.length === 0)) return false;
  const what = view.state === 'reverting' ?
      `The move is aborted, and the instance is back on ${view.source}` :
      `The instance is on ${view.target}`;
  return el(
      'p', {class: 'warn'},
      `${what}. The move waits for you to click Finish, and blocks other moves until then.`);
}

/** @param {Progress} progress */
export function transfer(progress) {
  const {bytes, total, elapsed_ms: elapsed} = progress;
  const amount = total > 0 ? `${size(bytes)} of ${size(total)}` : size(bytes);
  const rate = elapsed > 0 ? ` at ${size(bytes * 1000 / elapsed)}/s` : '';
  const bar = el('progress', {
    'aria-label': progress.activity,
    ...total > 0 &&
        {
          max: `${total}`, value: `${bytes}`
        }
  });
  return el('div', {}, el('p', {}, `${progress.box}, ${progress.activity}: ${amount}${rate}`), bar);
}

/** @param {View} view */
export function items(view) {
  const rows = view.items.map(item => [item.id, item.owner, badgeOf(item.status), quoted(item.detail)]);
  return view.id !== null && table(['Item', 'Owner', 'Status', 'Reason'], rows);
}

/** @param {View} view */
export function reports(view) {
  const rows = view.reports.map(report => {
    const phase =
        el('span', {}, `${report.phase} `, !report.fresh && badge(`stale since ${moment(report.at)}`, 'bad'));
    return [report.box, report.role, phase, quoted(report.reason)];
  });
  return rows.length > 0 && table(['Box', 'Role', 'Phase', 'Reason'], rows);
}

/** @param {LeftBehind[]} left */
export function leftBehind(left) {
  const rows = left.map(each => [each.box, quoted(each.path), quoted(each.reason)]);
  return rows.length > 0 && table(['Box', 'Path', 'Reason'], rows);
}

/** @param {Stub} stub */
export function stubbedStep(stub) {
  return stub.item ? `${stub.hook} of ${stub.item}` : stub.hook;
}

/** @param {Stub[]} all */
export function stubs(all) {
  const rows = all.map(stub => [stub.box, stubbedStep(stub), badge(stub.answer, 'warn'), stub.effect]);
  return rows.length > 0 && table(['Box', 'Hook', 'Answers', 'Effect'], rows);
}

/**
 * Lists the events, newest first.
 * @param {MoveEvent[]} events
 */
export function eventLog(events) {
  const most = 100;
  const rows = events.slice(-most).reverse().map(
      event =>
          [moment(event.at), spaced(event.step), `${spaced(event.from)} → ${spaced(event.to)}`,
           quoted(event.by), el('span', {title: event.move}, `${event.move.slice(0, 9)}…`)]);
  const more = events.length > most && el('p', {class: 'dim'}, '“rehome move log” has the older ones.');
  return rows.length > 0 && el('div', {}, table(['When', 'Step', 'State', 'By', 'Move'], rows), more);
}
