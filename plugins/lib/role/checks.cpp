#include "plugins/lib/role/checks.h"

#include "plugins/lib/role/findings.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

ObjectAddress address_of_facts(const Record& record) {
  return keys::source_facts(record.host, record.move.value().id.str());
}

Value without_size(SourceFacts facts) {
  facts.survey.bytes = facts.survey.entries = 0;
  return encode(facts);
}

}  // namespace

std::vector<Item> run_checks(Context& context, const HostName& host, const std::vector<Check>& checks) {
  std::vector<Item> unmet;
  for (const Check& check : checks) {
    Item item = check_item(context, host, check.id.c_str(), [&]() -> Result<std::string> {
      TRY(check.run());
      return "";
    });
    if (!item.passes()) unmet.push_back(std::move(item));
  }
  return unmet;
}

Result<std::string> why_cannot_start(Context& context, const Instance& instance) {
  const Result<RuntimeWarnings> found = context.call(hooks::runtime_check, {instance});
  if (failed_with(found, Code::not_wired)) return "";
  return TRY(found).cannot_start;
}

Result<std::map<std::string, std::string>> parts_of(Context& context, const Instance& instance) {
  if (instance.app.runtime.empty()) return {};
  const Result<RuntimeWarnings> found = context.call(hooks::runtime_check, {instance});
  if (failed_with(found, Code::not_wired)) return {};
  return TRY(found).parts;
}

Instance without_own_variables(Instance instance) {
  instance.env_file = instance.config_file = instance.key_file = instance.run_dir / "absent";
  return instance;
}

// The object's key serves as the envelope's purpose, so that the facts of one move cannot pass for another's.
Status put_source_facts(Call& call, const Record& record, const SourceFacts& facts) {
  const Result<std::optional<SourceFacts>> stored = get_source_facts(call, record);
  if (stored && *stored && without_size(**stored) == without_size(facts)) return {};
  const ObjectAddress address = address_of_facts(record);
  return put_bytes(call, address, close_document(TRY(load_box_key(call.box())), address.key, facts));
}

Result<std::optional<SourceFacts>> get_source_facts(Call& call, const Record& record) {
  const ObjectAddress address = address_of_facts(record);
  return get_document<SourceFacts>(call, TRY(load_box_key(call.box())), address.key, address);
}

}  // namespace rehome
