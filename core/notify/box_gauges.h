// The gauges that an agent has of its box, and a console of all boxes together.
#pragma once

#include <map>

#include "core/host/exposition.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

class BoxGauges {
 public:
  explicit BoxGauges(bool is_store_up);

  void add_box(const std::vector<ServedHost>& hosts, const std::map<std::string, RoleState>& roles,
               int64_t pending_pages);
  void expose(Exposition& metrics) const;

 private:
  bool is_store_up_;
  int64_t running_ = 0;
  int64_t stopped_ = 0;
  int64_t unhealthy_ = 0;
  int64_t pending_pages_ = 0;
  std::map<std::string, int64_t> unarmed_;
};

}  // namespace rehome
