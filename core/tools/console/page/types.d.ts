// The parts of the API's bodies that the page reads. docs/openapi.json describes them.

/** A string that is not UTF-8 comes in hexadecimal. */
type Bytes = string|{$bytes: string};

type Mode = 'offline'|'live';
type Tone = 'good'|'warn'|'bad'|'busy'|'dim';
type Child = Node|string|null|false;

interface Stub {
  box: string;
  hook: string;
  item: string;
  answer: string;
  effect: string;
}

interface Box {
  box: string;
  region: string;
  cordoned: boolean;
  version: string;
  roles: string[];
  unarmed: Record<string, string[]>;
  apps: string[];
  stubs: Stub[];
}

interface Instance {
  host: string;
  app: string;
  box: string;
  region: string;
  wanted: string;
  move_state: string;
  stuck: boolean;
  move: {mode: Mode, source: string, target: string, age_ms: number, failed: boolean}|null;
  health: string;
  reason: Bytes;
  restarts: number;
  last_exit: string;
  last_exit_at: string|null;
  bytes: number|null;
  standby_age_ms: number|null;
  standby_overdue: boolean;
  problems: Problem[];
}

interface Problem {
  severity: 'warning'|'error';
  kind: string;
  host: string|null;
  box: string|null;
  summary: Bytes;
  command: Bytes;
  run_on: string|null;
}

interface BoxStatus {
  box: string;
  region: string;
  contact: 'heard'|'late'|'silent'|'ended';
  heard_ms: number;
  cordoned: boolean;
  instances: number;
  moving: number;
  asleep: number;
}

interface Overview {
  problems: Problem[];
  boxes: BoxStatus[];
  instances: number;
  health: Record<string, number>;
  moves: Instance[];
  standby_copies: number;
  standby_overdue: number;
  pending_pages: number;
  complete: boolean;
}

interface DrainEntry {
  host: string;
  result: string;
  target: string|null;
  bytes: number;
  pause_ms: number|null;
  reason: Bytes;
}

interface Drain {
  box: string;
  to: string[];
  running: boolean;
  trouble: Bytes;
  instances: DrainEntry[];
}

interface DroppedWrites {
  box: string;
  path: Bytes;
}

interface PastMove {
  mode: Mode;
  outcome: string;
  source: string;
  target: string;
  started_at: string;
  ended_at: string;
  pause_ms: number|null;
  pause_is_partial: boolean;
  dropped: DroppedWrites|null;
}

interface Restart {
  order: 'sleep'|'wake'|null;
  version: string;
  requested_at: string;
  outcome: string;
  pause_ms: number|null;
}

interface Details {
  status: Instance;
  view: View;
  recent: PastMove[];
  restart: Restart|null;
  dropped: DroppedWrites|null;
}

interface InstancePage {
  instances: Instance[];
  total: number;
  page: number;
  pages: number;
  complete: boolean;
  unreadable: string[];
}

interface LeftBehind {
  box: string;
  path: Bytes;
  reason: Bytes;
}

interface LastMove {
  id: string;
  outcome: string;
  source: string;
  target: string;
  ended_at: string;
  pause_ms: number|null;
  pause_is_partial: boolean;
  reason: Bytes;
  lost: string[];
  dropped: DroppedWrites|null;
  upgrade: Bytes;
  warning: Bytes;
  left: LeftBehind[];
  stubs: Stub[];
  from_eviction: boolean;
}

interface Progress {
  box: string;
  activity: string;
  bytes: number;
  total: number;
  elapsed_ms: number;
}

interface View {
  host: string;
  id: string|null;
  mode: Mode|null;
  state: string;
  source: string|null;
  target: string|null;
  holder: string;
  next: string;
  requested_by: Bytes;
  waiting: Bytes;
  reason: Bytes;
  failed: boolean;
  stuck: Bytes|null;
  lost: string[];
  copied_at: string|null;
  from_eviction: boolean;
  items: {id: string, owner: string, status: string, detail: Bytes}[];
  reports: {role: string, box: string, phase: string, at: string, fresh: boolean, reason: Bytes}[];
  left: LeftBehind[];
  stubs: Stub[];
  last: LastMove|null;
  staging: {target: string, ready: boolean}|null;
  progress: Progress|null;
}

interface Choice {
  name: string;
  loss: string;
  mark: string;
}

interface Plan {
  ok: boolean;
  bytes: number;
  blockers: {error: Bytes}[];
  notes: Bytes[];
  left: LeftBehind[];
  stubs: Stub[];
}

interface MoveEvent {
  move: string;
  step: string;
  from: string;
  to: string;
  by: Bytes;
  at: string;
}

/** What one address of the page shows. `refresh` is never called twice at once. */
interface Pane {
  title: string;
  nodes: Node[];
  interval: number;
  refresh(): Promise<void>;
}
