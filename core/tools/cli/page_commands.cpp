// The commands `page test` and `page list`.
#include <future>

#include "core/notify/outbox.h"
#include "core/tools/cli/commands.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/disk.h"

namespace rehome {
namespace {

REHOME_ENUM(TrialOutcome, ok, skipped, stubbed, wait, fail, unknown)
REHOME_ENUM(DeliveryStatus, pending, delivered, skipped)

struct PagerTest {
  std::string pager;
  bool firing = true;
  TrialOutcome outcome = TrialOutcome::ok;
  std::string reason;
  std::string cause;
  REHOME_FIELDS(pager, firing, outcome, reason, cause)

  bool has_failed() const { return outcome > TrialOutcome::stubbed; }
};

struct ListedDelivery {
  std::string pager;
  bool firing = true;
  DeliveryStatus status = DeliveryStatus::pending;
  int64_t tries = 0;
  std::optional<Time> next_attempt;
  std::string reason;
  REHOME_FIELDS(pager, firing, status, tries, next_attempt, reason)
};

struct ListedPage {
  Path file;
  std::optional<Page> page;  // Unset if the file cannot be read.
  std::optional<Time> resolved_at;
  bool pending = false;
  std::vector<ListedDelivery> pagers;
  std::string problem;
  REHOME_FIELDS(file, page, resolved_at, pending, pagers, problem)
};

const char* kind_of_page(bool firing) { return firing ? "firing" : "resolved"; }

PagerTest try_pager(Wiring& wiring, const std::string& pager, const Page& page) {
  Task task(wiring);
  const auto [answer, stubbed] = wiring.ask_observer(task, hooks::page, pager, encode(page));
  if (!answer) {
    const Error& error = answer.error();
    return {pager, page.firing, enum_named<TrialOutcome>(name_of(error.outcome)).value(), error.reason,
            error.cause};
  }
  if (stubbed) return {pager, page.firing, TrialOutcome::stubbed};
  if (!parse_receipt(*answer).skipped) return {pager, page.firing};
  return {pager, page.firing, TrialOutcome::skipped, text("it takes no {}", page.level)};
}

std::vector<PagerTest> try_both_pages(Wiring& wiring, const std::string& pager, const Firing& firing) {
  std::vector<PagerTest> tests{try_pager(wiring, pager, firing.page)};
  if (firing.resolved_at && tests.front().outcome == TrialOutcome::ok)
    tests.push_back(try_pager(wiring, pager, firing.page_for({.firing = false})));
  return tests;
}

// Makes the test page. Its key is the same each time, so a later test resolves one that was left firing.
Refusable<Firing> test_page(Task& task, const CommandArgs& args) {
  const std::optional<PageLevel> level =
      args.has("--level") ? enum_named<PageLevel>(args["--level"]) : PageLevel::incident;
  if (!level) return refuse(RefusalCode::invalid_request, "--level takes incident or warning");
  const BoxName& box = task.wiring().config().box.name;
  const Alert alert{.rule = text("test-{}", *level),
                    .subject = text("a test page from box {}; nothing needs doing", box),
                    .level = level,
                    .command = "rehome page list"};
  Firing firing = Firing::of({HostName::parse("test.invalid").value(), "", alert}, box, task.now());
  firing.page.key += "/" + box.str();
  if (!args.has("--keep-firing")) firing.resolve(firing.page.time + 1ms);
  return firing;
}

Refusable<Exit> test_pagers(Cli& cli, const CommandArgs& args) {
  Task& task = *TRY(cli.task());
  const Firing firing = TRY(test_page(task, args));
  Wiring& wiring = task.wiring();
  std::vector<std::future<std::vector<PagerTest>>> running;
  for (const std::string& pager : wiring.observers_of(hooks::page))
    running.push_back(std::async(std::launch::async, try_both_pages, std::ref(wiring), pager, firing));
  if (running.empty()) {
    return refuse(RefusalCode::not_armed,
                  "no pager is wired on box {}; name one under `hooks: {{page: [...]}}`",
                  cli.config().box.name);
  }
  std::vector<PagerTest> tests;
  TableRows rows{{"PAGER", "PAGE", "RESULT", ""}};
  for (auto& each : running) {
    for (const PagerTest& test : each.get()) {
      tests.push_back(test);
      rows.push_back({test.pager, kind_of_page(test.firing), text("{}", test.outcome),
                      escape_controls(Error{.reason = test.reason, .cause = test.cause}.str())});
    }
  }
  const Exit printed = cli.print(encode(tests), table(rows));
  const bool all_skipped =
      std::ranges::count(tests, TrialOutcome::skipped, &PagerTest::outcome) == std::ssize(tests);
  return all_skipped || std::ranges::any_of(tests, &PagerTest::has_failed) ? Exit::error : printed;
}

// Returns, for each pager that has asked not to be called for a while, until when. That applies to all of its
// pages.
std::map<std::string, Time> retry_holds_by_pager(const std::vector<Firing>& firings, Time now) {
  std::map<std::string, Time> holds;
  for (const Firing& firing : firings) {
    for (const Delivery& delivery : firing.deliveries) {
      if (delivery.is_held(now))
        holds[delivery.pager] = std::max(holds[delivery.pager], delivery.held_until.value());
    }
  }
  return holds;
}

ListedPage listed_page(const Firing& firing, const Path& file, const std::map<std::string, Time>& holds) {
  ListedPage listed{file, firing.page, firing.resolved_at};
  for (const Delivery& delivery : firing.deliveries) {
    ListedDelivery& line =
        listed.pagers.emplace_back(ListedDelivery{delivery.pager, delivery.firing, DeliveryStatus::pending,
                                                  delivery.tries, delivery.next_attempt, delivery.reason});
    if (delivery.receipt)
      line.status = delivery.receipt->skipped ? DeliveryStatus::skipped : DeliveryStatus::delivered;
    if (line.next_attempt && holds.contains(line.pager))
      line.next_attempt = std::max(*line.next_attempt, holds.at(line.pager));
    listed.pending = listed.pending || !delivery.receipt;
  }
  return listed;
}

std::string outbox_table(const std::vector<ListedPage>& pages) {
  TableRows rows{{"HOST", "MOVE", "RULE", "PAGE", "PAGER", "STATUS", "TRIES", "NEXT ATTEMPT", ""}};
  std::string problems;
  for (const ListedPage& listed : pages) {
    if (!listed.page) {
      problems += text("{}; its rule cannot page until you remove it\n", escape_controls(listed.problem));
      continue;
    }
    const Page& page = *listed.page;
    for (const ListedDelivery& each : listed.pagers) {
      rows.push_back({page.host.str(), page.move.empty() ? "-" : page.move, page.rule,
                      kind_of_page(each.firing), each.pager, text("{}", each.status),
                      std::to_string(each.tries), each.next_attempt ? each.next_attempt->str() : "-",
                      escape_controls(each.reason)});
    }
  }
  if (pages.empty()) return "the outbox is empty";
  return (rows.size() > 1 ? table(rows) : "") + problems;
}

Refusable<Exit> list_pages(Cli& cli, const CommandArgs& /*args*/) {
  Task& task = *TRY(cli.task());
  const OutboxFiles files(Disk(cli.config().box.data_dir).page_outbox());
  std::vector<Firing> firings;
  std::vector<ListedPage> pages;
  for (const Path& file : TRY(locally(files.list()))) {
    const Result<std::optional<Firing>> firing = files.load(file);
    if (!firing) pages.push_back({.file = files.path_of(file), .problem = firing.error().str()});
    if (firing && *firing) firings.push_back(**firing);
  }
  std::ranges::stable_sort(firings, {}, [](const Firing& firing) { return firing.page.time; });
  const std::map<std::string, Time> holds = retry_holds_by_pager(firings, task.now());
  for (const Firing& firing : firings)
    pages.push_back(listed_page(firing, files.path_of(firing.file()), holds));
  return cli.print(encode(pages), outbox_table(pages));
}

}  // namespace

void add_page_commands(const CommandBuilder& top) {
  const CommandBuilder page = top.group("page", "This box's pagers, and the pages that it has for them");
  page.command("test", "Send each pager a test page, resolve it, and show what each answered", test_pagers)
      .option("--level", "LEVEL", "incident or warning; else incident")
      .flag("--keep-firing", "Leave the incident open, until the next test")
      .example("--level warning");
  page.command("list", "Show the outbox: for each page and pager, its tries and the next attempt",
               list_pages);
}

}  // namespace rehome
