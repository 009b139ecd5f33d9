// The first pane: the problems, and then the instances by health, the moves in flight and the boxes.

import {ask} from './api.js';
import {titled} from './details.js';
import {badge, el, facts, show, table} from './dom.js';
import {age, counted} from './format.js';
import {healthBadge, healthTones, heardBadge, hostLink, instanceCount, moveBadge, problemList} from './health.js';

// The instance list has the rest, a page at a time.
const mostProblems = 20;

/** @param {Overview} overview */
function problemsOf(overview) {
  const count = overview.problems.length;
  if (count === 0) {
    const verdict = overview.complete ? 'All is well.' : 'The console is still reading the instances.';
    return [el('p', {class: `verdict ${overview.complete ? 'good' : 'dim'}`}, verdict)];
  }
  const more =
      el('a', {id: 'more-problems', href: '#/instances?health=problem'}, `${count - mostProblems} more`);
  return [
    ...titled(counted(count, 'problem'), problemList(overview.problems.slice(0, mostProblems), true)),
    count > mostProblems && el('p', {}, more)
  ];
}

/** @param {Overview} overview */
function totalsOf(overview) {
  const tiles = Object.keys(healthTones).filter(health => health in overview.health).map(health => {
    const link = {
      id: `total-${health}`,
      class: `tile ${healthTones[health]}`,
      href: `#/instances?health=${health}`
    };
    return el('a', link, el('strong', {}, `${overview.health[health]}`), ` ${health}`);
  });
  const {standby_overdue: overdue, pending_pages: pages} = overview;
  return [
    el('h2', {}, `${counted(overview.instances, 'instance')}${overview.complete ? '' : ' so far'}`),
    el('div', {class: 'row tiles'}, ...tiles),
    facts({
      'Standby copies':
          el('span', {}, `${overview.standby_copies} `, overdue > 0 && badge(`${overdue} overdue`, 'bad')),
      'Pending pages': pages > 0 ? badge(`${pages}`, 'bad') : 'none',
    }),
  ];
}

/** @param {Instance[]} moving */
function movesOf(moving) {
  const rows = moving.map(each => {
    const move = each.move;
    return [
      hostLink(each.host, 'moving'), move && `${move.source} → ${move.target}, ${move.mode}`, moveBadge(each),
      healthBadge(each), move && `${age(move.age_ms)} ago`
    ];
  });
  return rows.length > 0 && table(['Host', 'Move', 'State', 'Health', 'Began'], rows);
}

/** @param {BoxStatus[]} boxes */
function boxesOf(boxes) {
  const rows = boxes.map(
      box =>
          [el('span', {}, `${box.box} `, box.cordoned && badge('cordoned', 'warn')), box.region,
           heardBadge(box), instanceCount(box), `${box.moving}`]);
  return rows.length > 0 ? table(['Box', 'Region', 'Last heard', 'Instances', 'Moves'], rows) :
                           'No box has joined. Run “rehome agent” on one.';
}

/** @returns {Pane} */
export function overviewPane() {
  const [problems, totals, moves, boxes] =
      ['problems', 'totals', 'moves', 'fleet'].map(id => el('section', {id}));
  async function refresh() {
    /** @type {Overview} */
    const overview = await ask('GET', 'overview');
    show(problems, ...problemsOf(overview));
    show(totals, ...totalsOf(overview));
    show(moves, ...titled('Moves in flight', movesOf(overview.moves)));
    show(boxes, ...titled('Boxes', boxesOf(overview.boxes)));
  }
  const nodes =
      [el('h1', {tabindex: '-1'}, 'Overview'), problems, el('div', {class: 'columns'}, totals, boxes), moves];
  return {title: 'Overview', nodes, interval: 2000, refresh};
}
