// A move's states: those that its events have entered, and those that lie ahead.

import {el} from './dom.js';
import {duration, moment, spaced} from './format.js';

// The states of a move that succeeds, in order.
export const courses = {
  offline: ['stopping', 'sealing', 'sealed', 'landing', 'landed', 'open', 'finishing'],
  live: ['preparing', 'stopping', 'sealing', 'sealed', 'landing', 'landed', 'probing', 'open', 'finishing'],
};

/**
 * @param {string} name
 * @param {string} look
 * @param {string} note
 */
function stop(name, look, note) {
  const made = el('li', {class: look}, el('span', {}, spaced(name)), el('span', {class: 'dim'}, note));
  if (look === 'now') made.setAttribute('aria-current', 'step');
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
    // Two boxes' clocks may disagree.
    if (next)
      return stop(event.to, 'past', duration(Math.max(0, Date.parse(next.at) - Date.parse(event.at))));
    if (event.to === 'none')
      return stop(view.last && !view.id ? view.last.outcome : 'ended', 'past', moment(event.at));
    return stop(event.to, 'now', `since ${moment(event.at)}`);
  });
  const course = view.mode ? courses[view.mode] : [];
  const reached = entered.length > 0 ? course.indexOf(entered[entered.length - 1].to) : -1;
  const ahead = reached < 0 ? [] : course.slice(reached + 1);
  return el('ol', {class: 'timeline'}, ...stops, ...ahead.map(state => stop(state, 'ahead', '')));
}
