#include <algorithm>

#include "core/config/sections.h"
#include "sdk/cpp/hooks/items.h"
#include "sdk/cpp/types/report.h"

namespace rehome::config {
namespace {

bool is_built_in(std::string_view name) {
  constexpr std::array others{"eligible", "outside-paths", "system"};
  return find_item(name) != nullptr || std::ranges::count(others, name) > 0;
}

}  // namespace

Binding WiringReader::read_half(const Setting& half, const HookInfo& hook) {
  if (!half.present()) return {};
  if (half.is(Node::Kind::list) || half.node().text == "off" || half.node().text == core_provider) {
    half.complain("give one plugin's name, {exec: [...]} or {stub: ...}");
    return {};
  }
  Binding binding = read_binding(half).value_or(Binding());
  if (const auto why = objection_to_result(hook, binding)) half.complain(*why);
  return binding;
}

void WiringReader::read_items(const Setting& items) {
  for (const Setting& entry : items.entries()) {
    std::string name = entry.node().key;
    entry.accept(parse_label(name, "item name"), name);
    if (is_built_in(name)) entry.complain("the manifest has an item of this name already; choose another");
    Section section(entry);
    const Setting seal = section.required("seal");
    const ItemEntry& item = config_.items[name] = {read_half(seal, hooks::item_seal),
                                                   read_half(section.required("land"), hooks::item_land)};
    if (is_ok_stub(item.seal) && !is_ok_stub(item.land) && !config_.allow_unsafe_stubs) {
      seal.complain(
          "a stub that succeeds here has the target overwrite its item with the stub's data; stub 'land' "
          "too, or set 'allow_unsafe_stubs: true'");
    }

    const Setting apps = section["apps"];
    Choices known;
    for (auto& [app_name, app] : config_.apps) {
      known.push_back(app_name);
      if (!apps.present()) app.items.push_back(name);
    }
    for (const Setting& each : apps.items()) {
      const std::optional<size_t> chosen = each.choose(known);
      if (chosen) config_.apps.at(std::string(known.at(*chosen))).items.push_back(name);
    }
  }
}

}  // namespace rehome::config
