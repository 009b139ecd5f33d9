// The read-only sections of a move's pane.

import {badge, el, facts, quoted, table} from './dom.js';
import {duration, moment, size, spaced} from './format.js';
import {courses} from './timeline.js';

/** @type {Record<string, Tone>} */
const tones = {
  ok: 'good',
  running: 'good',
  done: 'good',
  waiting: 'busy',
  starting: 'busy',
  stubbed: 'warn',
  aborted: 'warn',
  rolled_back: 'warn',
  failed: 'bad',
  unhealthy: 'bad',
};

/** @param {string} name */
function badgeOf(name) {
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
  if (view.copied_at) return 'since the source was lost';
  if (!stop) return 'none; the app has not been stopped';
  const paused = courses.live.slice(courses.live.indexOf('stopping'), courses.live.indexOf('probing'));
  const isUnderWay = paused.includes(view.state);
  return isUnderWay ? `since ${moment(stop.at)}` : 'shown when the move ends';
}

/**
 * @param {View} view
 * @param {MoveEvent[]} events The events of the move in flight.
 */
export function summary(view, events) {
  const holder = el('span', {}, `${view.holder} `, !view.id && badgeOf(view.serving));
  const staged = view.staging && `to ${view.staging.target}, ${view.staging.ready ? 'ready' : 'being sent'}`;
  if (view.id) {
    return facts({
      'Move': `${view.copied_at ? 'relocation' : view.mode}, from ${view.source} to ${view.target}`,
      'Data': view.copied_at && `the standby copy of ${moment(view.copied_at)}`,
      'Id': view.id,
      'Asked by': quoted(view.requested_by),
      'Holder': holder,
      'Pause': pauseOf(view, events),
      'Goes back': quoted(view.reason),
      'Lost': view.lost.join(', '),
    });
  }
  const last = view.last;
  return facts({
    'Holder': holder,
    'Problem': quoted(view.problem),
    'Restarts': view.restarts > 0 && `${view.restarts}; last exit: ${view.last_exit}`,
    'Staged': staged,
    'Last move': last && el('span', {}, `from ${last.source} to ${last.target} `, badgeOf(last.outcome)),
    'Pause': last && last.pause_ms !== null && duration(last.pause_ms),
    'Reason': last && quoted(last.reason),
    'Warning': last && quoted(last.warning),
  });
}

/** @param {View} view */
export function obstacle(view) {
  if (view.stuck !== null) return el('p', {class: 'bad'}, 'Stuck: ', quoted(view.stuck));
  if (view.failed) return el('p', {class: 'bad'}, 'Failed: ', quoted(view.waiting));
  return view.waiting !== '' && el('p', {class: 'dim'}, 'Waiting: ', quoted(view.waiting));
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
           quoted(event.by), event.move]);
  const more = events.length > most && el('p', {class: 'dim'}, '“rehome move log” has the older ones.');
  return rows.length > 0 && el('div', {}, table(['When', 'Step', 'State', 'By', 'Move'], rows), more);
}
