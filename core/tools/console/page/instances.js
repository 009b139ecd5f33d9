// The pane that lists the instances. The console does the searching and the paging.

import {ask} from './api.js';
import {badge, button, el, quoted, show, table} from './dom.js';
import {age, counted, size} from './format.js';
import {hasError, healthBadge, healthTones, hostLink, moveBadge} from './health.js';

const longestSearch = 200;

/** @param {Instance} instance */
function standbyOf(instance) {
  const copy = instance.standby_age_ms !== null && `${age(instance.standby_age_ms)} old`;
  return instance.standby_overdue ? badge(copy ? `${copy}, overdue` : 'overdue', 'bad') : copy;
}

/** @param {Instance} instance */
function rowOf(instance) {
  const reason = instance.reason !== '' && el('div', {class: 'dim reason'}, quoted(instance.reason));
  const upgrade = instance.problems.some(problem => problem.kind === 'restart_failed') &&
      el('div', {class: 'warn reason'}, 'its last restart or upgrade failed');
  return [
    hostLink(instance.host, 'host'), el('div', {}, healthBadge(instance), reason, upgrade), instance.app,
    `${instance.box}, in ${instance.region}`, `${instance.restarts}`,
    instance.bytes !== null && size(instance.bytes), standbyOf(instance), moveBadge(instance)
  ];
}

/** @param {Instance[]} instances */
function tableOf(instances) {
  const columns = ['Host', 'Health', 'App', 'Box', 'Restarts', 'Size', 'Standby', 'Move'];
  const made = table(columns, instances.map(rowOf));
  instances.forEach((instance, at) => hasError(instance) && made.tBodies[0].rows[at].classList.add('alarm'));
  return made;
}

/** @param {string|null} chosen */
function healthFilter(chosen) {
  const choices = [['', 'Any health'], ['problem', 'With a problem']].concat(
      Object.keys(healthTones).map(health => [health, health]));
  const filter =
      el('select', {id: 'filter', 'aria-label': 'Health'},
         ...choices.map(([value, label]) => el('option', {value}, label)));
  filter.value = choices.some(([value]) => value === chosen) && chosen || '';
  return filter;
}

/** @param {InstancePage} found */
function countOf(found) {
  const count = counted(found.total, 'instance');
  const page = found.pages > 1 ? `, page ${found.page} of ${found.pages}` : '';
  return `${count}${found.complete ? '' : ' so far'}${page}`;
}

/**
 * @param {URLSearchParams} query
 * @param {() => void} hurry
 * @returns {Pane}
 */
export function instancesPane(query, hurry) {
  const hint = 'Search by host, app, box, health or state';
  const search = el('input', {id: 'search', type: 'search', 'aria-label': hint, placeholder: hint});
  search.maxLength = longestSearch;
  search.value = (query.get('search') || '').slice(0, longestSearch);
  const filter = healthFilter(query.get('health'));
  const heading = el('h1', {tabindex: '-1'}, 'Instances');
  const count = el('span', {id: 'count', class: 'dim', role: 'status'});
  const list = el('section', {id: 'instances'});
  const turners = el('div', {class: 'row'});
  let page = Math.min(Math.max(1, parseInt(query.get('page') || '', 10) || 1), Number.MAX_SAFE_INTEGER);
  const wanted = () =>
      new URLSearchParams({search: search.value, ...filter.value && {health: filter.value}, page: `${page}`})
          .toString();

  /** @param {number} number */
  function turnTo(number) {
    page = number;
    history.replaceState(null, '', `#/instances?${wanted()}`);
    hurry();
  }

  /**
   * @param {string} label
   * @param {number} step
   * @param {boolean} leadsSomewhere
   */
  function turner(label, step, leadsSomewhere) {
    const made = button(label.toLowerCase(), label, '', () => {
      if (!leadsSomewhere) return;
      turnTo(Math.max(1, page + step));
      heading.focus({preventScroll: true});
      window.scrollTo(0, 0);
    });
    // Unlike `disabled`, this lets it keep the focus.
    if (!leadsSomewhere) made.setAttribute('aria-disabled', 'true');
    return made;
  }

  async function refresh() {
    const asked = wanted();
    /** @type {InstancePage} */
    const found = await ask('GET', `instances?${asked}`);
    if (asked !== wanted()) return;
    page = found.page;
    show(count, countOf(found));
    const none = search.value || filter.value ? 'No instance matches.' :
                                                'There is none. “rehome instance create” makes one.';
    const broken = found.unreadable.length > 0 && `Unreadable records: ${found.unreadable.join(', ')}.`;
    show(list, found.total > 0 ? tableOf(found.instances) : none, broken && el('p', {class: 'bad'}, broken));
    show(
        turners,
        ...found.pages > 1 ? [turner('Previous', -1, page > 1), turner('Next', 1, page < found.pages)] : []);
  }

  search.addEventListener('input', () => turnTo(1));
  filter.addEventListener('change', () => turnTo(1));
  const nodes = [heading, el('div', {class: 'row'}, search, filter, count), list, turners];
  return {title: 'Instances', nodes, interval: 2000, refresh};
}
