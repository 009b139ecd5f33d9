// A move's states: those that its events have entered, and those that lie ahead.

import {el} from './dom.js';
import {duration, moment, spaced} from './format.js';

// The states of a move that succeeds, in order.
export const courses = {
  offline: ['stopping', 'sealing', 'sealed', 'landing', 'landed', 'open', 'finishing'],
  live: ['preparing', 'stopping', 'sealing', 'sealed', 'landing', 'landed', 'probing', 'open', 'finishing'],
};

const waysBack = ['reverting', 'rolling_back'];

/**
 * @param {string} name
 * @param {string} look
 * @param {string} note
 */
function stop(name, look, note) {
  const made = el('li', {class: look}, el('span', {}, spaced(name)), el('span', {class: 'dim'}, note));
  if (look.includes('now')) made.setAttribute('aria-current', 'step');
  return made;
}

/**
 * Shows the states of the move in flight, or else of the last move.
 * @param {View} view
 * @param {MoveEvent[]} events That move's.
 */
export function timeline(view, events) {
  const entered = events.filter(event => event.to !== event.from);
  const stops = entered.map((event, at) => {
    const next = entered[at + 1];
    if (next) {
      // Two boxes' clocks may disagree.
      const length = duration(Math.max(0, Date.parse(next.at) - Date.parse(event.at)));
      if (waysBack.includes(event.to)) return stop(event.to, 'back', length);
      const isCutShort = waysBack.includes(next.to) || (next.to === 'none' && next.step !== 'finish');
      return isCutShort ? stop(event.to, 'failed', `given up after ${length}`) :
                          stop(event.to, 'past', length);
    }
    if (event.to !== 'none')
      return stop(
          event.to, view.failed || view.stuck !== null ? 'now failed' : 'now', `since ${moment(event.at)}`);
    const outcome = view.last && !view.id ? view.last.outcome : 'ended';
    return stop(outcome, outcome === 'done' ? 'past' : 'back', moment(event.at));
  });
  const course = view.mode ? courses[view.mode] : [];
  const reached = entered.length > 0 ? course.indexOf(entered[entered.length - 1].to) : -1;
  const ahead = reached < 0 ? [] : course.slice(reached + 1);
  return el('ol', {class: 'timeline'}, ...stops, ...ahead.map(state => stop(state, 'ahead', '')));
}
