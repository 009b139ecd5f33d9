// Chance that a seed decides, the same with every compiler and library.
#pragma once

#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <utility>

namespace rehome::sim {

using Micros = std::chrono::microseconds;

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t below(uint64_t bound) { return engine_() % bound; }
  // Never, if `times` is 0.
  bool one_in(uint64_t times) { return times != 0 && below(times) == 0; }

  // Each doubling from `least` is about as likely as the next.
  Micros between(Micros least, Micros most) {
    uint64_t doublings = 1;
    while (least * (int64_t{1} << doublings) < most) ++doublings;
    const Micros from = least * (int64_t{1} << below(doublings));
    return std::min(most, from + Micros(below(static_cast<uint64_t>(from.count()))));
  }

  template <class Items>
  auto& pick(Items& items) {
    return items[below(items.size())];
  }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

  std::string bytes(size_t count) {
    std::string made(count, '\0');
    for (char& byte : made) byte = static_cast<char>(engine_());
    return made;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace rehome::sim
