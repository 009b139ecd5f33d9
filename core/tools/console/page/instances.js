// The pane that lists the instances. The console does the searching and the paging.

import {ask} from './api.js';
import {badge, button, el, show, table} from './dom.js';
import {spaced} from './format.js';

/** @param {Instance} instance */
function rowOf(instance) {
  const link = el('a', {id: `host-${instance.host}`, href: `#/instances/${instance.host}`}, instance.host);
  const state = instance.stuck ? badge('stuck', 'bad') : badge(spaced(instance.move_state), 'busy');
  return [
    link, instance.app, instance.box, instance.region, instance.wanted,
    instance.move_state !== 'none' && state
  ];
}

/** @param {InstancePage} found */
function countOf(found) {
  const count = `${found.total} ${found.total === 1 ? 'instance' : 'instances'}`;
  const page = found.pages > 1 ? `, page ${found.page} of ${found.pages}` : '';
  return `${count}${found.complete ? '' : ' so far'}${page}`;
}

/**
 * @param {URLSearchParams} query
 * @param {() => void} hurry
 * @returns {Pane}
 */
export function instancesPane(query, hurry) {
  const hint = 'Search by host, app, box, region or state';
  const search = el('input', {id: 'search', type: 'search', 'aria-label': hint, placeholder: hint});
  search.value = query.get('search') || '';
  const count = el('span', {id: 'count', class: 'dim', role: 'status'});
  const list = el('section', {id: 'instances'});
  const turners = el('div', {class: 'row'});
  let page = Math.max(1, parseInt(query.get('page') || '', 10) || 1);
  const wanted = () => new URLSearchParams({search: search.value, page: `${page}`}).toString();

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
    const made =
        button(label.toLowerCase(), label, '', () => leadsSomewhere && turnTo(Math.max(1, page + step)));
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
    const columns = ['Host', 'App', 'Box', 'Region', 'Wanted', 'Move'];
    const none = search.value ? 'No instance matches.' : 'There is none. “rehome instance create” makes one.';
    const broken = found.unreadable.length > 0 && `Unreadable records: ${found.unreadable.join(', ')}.`;
    show(
        list, found.total > 0 ? table(columns, found.instances.map(rowOf)) : none,
        broken && el('p', {class: 'bad'}, broken));
    show(
        turners,
        ...found.pages > 1 ? [turner('Previous', -1, page > 1), turner('Next', 1, page < found.pages)] : []);
  }

  search.addEventListener('input', () => turnTo(1));
  const nodes =
      [el('h1', {tabindex: '-1'}, 'Instances'), el('div', {class: 'row'}, search, count), list, turners];
  return {title: 'Instances', nodes, interval: 3000, refresh};
}
