#include "core/host/packing.h"

#include <bit>
#include <cstring>

namespace rehome {
namespace {

using Kind = Value::Kind;

class Allowance {
 public:
  Status take_part(int depth) {
    if (depth > 64 || ++parts_ > 100'000) return failure(Code::invalid, "it has too many parts");
    return {};
  }

 private:
  int parts_ = 0;
};

struct Packer {
  std::string bytes;
  Allowance allowance;

  void number(uint64_t word) { bytes.append(reinterpret_cast<const char*>(&word), sizeof word); }
  void string(std::string_view content) {
    number(content.size());
    bytes += content;
  }

  Status value(const Value& part, int depth) {
    TRY(allowance.take_part(depth));
    bytes += static_cast<char>(part.kind());
    if (part.kind() == Kind::string) {
      string(part.as_string());
    } else if (part.kind() == Kind::real) {
      number(std::bit_cast<uint64_t>(part.as_double()));
    } else if (part.kind() == Kind::integer) {
      number(static_cast<uint64_t>(part.as_int()));
    } else {
      number(part.as_bool() ? 1 : part.items().size());
    }
    for (size_t i = 0; i < part.items().size(); ++i) {
      if (part.kind() == Kind::map) string(part.keys()[i]);
      TRY(value(part.items()[i], depth + 1));
    }
    return {};
  }
};

struct Unpacker {
  std::string_view rest;
  Allowance allowance;

  Result<std::string> take(uint64_t count) {
    if (count > rest.size()) return failure(Code::corrupt, "it ends too early");
    return std::string(std::exchange(rest, rest.substr(count)).substr(0, count));
  }
  Result<uint64_t> number() {
    uint64_t word = 0;
    const std::string bytes = TRY(take(sizeof word));
    std::memcpy(&word, bytes.data(), sizeof word);
    return word;
  }

  Result<Value> container(Value whole, uint64_t count, int depth) {
    for (uint64_t i = 0; i < count; ++i) {
      Value& item = whole.kind() == Kind::map ? whole.add(TRY(take(TRY(number()))), {}) : whole.append({});
      item = TRY(value(depth + 1));
    }
    return whole;
  }

  Result<Value> value(int depth) {
    TRY(allowance.take_part(depth));
    const auto kind = static_cast<Kind>(TRY(take(1)).front());
    const uint64_t word = TRY(number());
    if (kind == Kind::null) return Value();
    if (kind == Kind::boolean) return Value::boolean(word != 0);
    if (kind == Kind::integer) return Value::integer(static_cast<int64_t>(word));
    if (kind == Kind::real) return Value::real(std::bit_cast<double>(word));
    if (kind == Kind::string) return Value::string(TRY(take(word)));
    if (kind == Kind::list) return container(Value::list(), word, depth);
    if (kind == Kind::map) return container(Value::map(), word, depth);
    return failure(Code::corrupt, "it holds a value of no known kind");
  }
};

}  // namespace

Result<std::string> pack(const Value& value) {
  Packer packer;
  TRY(packer.value(value, 0));
  return std::move(packer.bytes);
}

Result<Value> unpack(std::string_view bytes) { return Unpacker{bytes}.value(0); }

}  // namespace rehome
