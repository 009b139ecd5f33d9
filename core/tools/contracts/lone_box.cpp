#include "core/tools/contracts/lone_box.h"

#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/box/disk.h"

namespace rehome::contracts {
namespace {

Status open_empty_store(Trial& trial, const Config& config) {
  BoxHooks box(config);
  const Status prepared = box.task().call_if_wired(hooks::store_prepare, {});
  const Result<Listing> listing = prepared.and_then([&] { return ask(box.task(), hooks::store_list, {}); });
  if (failed_with(listing, Code::invalid) && trial.plan.store.empty()) {
    return trial.cannot_run(
        text("it does not take a file:// URL ({}); give --store URL", listing.error().reason));
  }
  if (!TRY(listing).objects.empty())
    return trial.cannot_run("its store is not empty, and so may be in use; give it one that is empty");
  return {};
}

Status remove_all_objects(Trial& trial, const Config& config) {
  BoxHooks box(config);
  for (const ListedObject& object : TRY(ask(box.task(), hooks::store_list, {})).objects) {
    trial.announce("the emptying of the store", 3 * trial.plan.limit);
    TRY(ask(box.task(), hooks::store_remove, {"", object.key}));
  }
  return {};
}

}  // namespace

Status with_empty_store(Trial& trial, const Config& config, const std::function<Status()>& work) {
  trial.begin("the first listing of a new store");
  TRY(open_empty_store(trial, config));
  const Status worked = work();
  const Status emptied = remove_all_objects(trial, config);
  if (worked && !emptied) trial.step = "the emptying of the store";
  return worked ? emptied : worked;
}

Status on_lone_box(Trial& trial, const std::function<Status(const Config&)>& work) {
  trial.begin("the wiring of a scratch box");
  sandbox::ScratchFleet fleet(trial.plan);
  TRY(fleet.lay_out());
  return work(TRY(sandbox::ScratchFleet::config_of(fleet.boxes().front())));
}

Status require_sample_program(Trial& trial) {
  if (is_present(sandbox::sample_program()).value_or(false)) return {};
  return trial.cannot_run(text("there is no {}; install rehome again", sandbox::sample_program()));
}

Instance sample_instance(const Config& config) {
  const App& app = config.apps.at(sandbox::sample_app);
  Instance instance = Disk(config.box.data_dir).locate(sandbox::sample_host(), app);
  instance.port = app.ports.first;
  return instance;
}

Result<MoveMoment> sample_moment(const Config& config) {
  const Instance instance = sample_instance(config);
  TRY(make_directories(instance.dir));
  const BoxName& here = config.box.name;
  return MoveMoment{instance.host,
                    instance.app.name,
                    MoveId::random(),
                    Mode::live,
                    here,
                    here,
                    TRY(BoxName::parse("box-b")),
                    instance.dir,
                    instance.port};
}

}  // namespace rehome::contracts
