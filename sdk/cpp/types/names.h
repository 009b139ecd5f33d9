// Typed names and ids, such as HostName and MoveId. Each is a distinct type, so they cannot be mixed up. A
// value is either empty or valid, and a valid one is safe to use as a file name and as part of a store key.
#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "sdk/cpp/base/error.h"

namespace rehome {

// Helpers for Name. Both parsers return the canonical spelling, or fail with Code::invalid and a reason that
// states the rules. `noun` is what that reason calls the name.
Result<std::string> parse_host_name(std::string_view written);
Result<std::string> parse_label(std::string_view written, std::string_view noun);
std::string random_id(std::string_view prefix);

// A validated name. `Kind` is one of name_kinds: its `noun` appears in errors, and its `prefix` begins random
// ids. A kind without a `noun` is a host name.
template <class Kind>
class Name {
 public:
  Name() = default;

  static Result<Name> parse(std::string_view written) {
    if constexpr (requires { Kind::noun; }) {
      return Name(TRY(parse_label(written, Kind::noun)));
    } else {
      return Name(TRY(parse_host_name(written)));
    }
  }
  // Returns a new unique id. Only for kinds that have a `prefix`.
  static Name random() { return Name(random_id(Kind::prefix)); }

  const std::string& str() const { return text_; }
  auto operator<=>(const Name&) const = default;

 private:
  explicit Name(std::string valid) : text_(std::move(valid)) {}
  std::string text_;
};

namespace name_kinds {
// clang-format off
struct Host {};
struct Box { static constexpr const char* noun = "box name"; };
struct Region { static constexpr const char* noun = "region"; };
struct App { static constexpr const char* noun = "app name"; };
struct Timer { static constexpr const char* noun = "timer name"; };
struct Account { static constexpr const char* noun = "account name"; };
struct Move { static constexpr const char* noun = "move id"; static constexpr const char* prefix = "mv_"; };
struct Rollback { static constexpr const char* noun = "rollback id"; static constexpr const char* prefix = "rb_"; };
struct Lane { static constexpr const char* noun = "lane id"; static constexpr const char* prefix = "ln_"; };
struct Round { static constexpr const char* noun = "round id"; static constexpr const char* prefix = "rd_"; };
struct Incarnation { static constexpr const char* noun = "incarnation"; static constexpr const char* prefix = "in_"; };
struct Disk { static constexpr const char* noun = "disk id"; static constexpr const char* prefix = "dk_"; };
// clang-format on
}  // namespace name_kinds

// Names an instance. Parsing converts it to lower case and drops a trailing dot.
using HostName = Name<name_kinds::Host>;
using BoxName = Name<name_kinds::Box>;
using Region = Name<name_kinds::Region>;
using AppName = Name<name_kinds::App>;
using TimerName = Name<name_kinds::Timer>;
using AccountName = Name<name_kinds::Account>;
using MoveId = Name<name_kinds::Move>;
using RollbackId = Name<name_kinds::Rollback>;
using LaneId = Name<name_kinds::Lane>;
using RoundId = Name<name_kinds::Round>;
// A random id that is new each time an instance is created. It tells an instance from an earlier one that had
// the same host name.
using Incarnation = Name<name_kinds::Incarnation>;
// A random id of a box's data_dir.
using DiskId = Name<name_kinds::Disk>;

// An "operation" is a move or a lane, given by its id as a string. Journals and reports are kept for each
// operation. These two tell which kind an id is.
inline bool is_move_id(std::string_view operation) { return operation.starts_with(name_kinds::Move::prefix); }
inline bool is_lane_id(std::string_view operation) { return operation.starts_with(name_kinds::Lane::prefix); }

}  // namespace rehome
