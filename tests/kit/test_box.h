// What unit tests share: scratch directories, assertions on results, and a box with the real wiring.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>

#include "core/config/config.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::testing {

// The value, or else the test ends with the error's text.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().str());
  return take_value(std::move(result));
}

// The error, or else the test ends.
template <class T>
Error error_in(const Result<T>& result) {
  if (result) throw std::runtime_error("an error was expected");
  return result.error();
}

// Waits for a condition, and says whether it came within a time that no working machine needs.
bool eventually(const std::function<bool()>& condition);

// Removed with all that it holds. Other users can pass through it.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const Path& path() const { return path_; }
  Path operator/(const Path& relative) const { return path_ / relative; }

 private:
  Path path_;
};

// The build tree's plugins and default wiring.
Installation built_installation();
Path fake_plugin(std::string_view name);

// The box "one", with a key, a data_dir and a prepared store in a scratch directory. Plugins are loaded by
// the real loader when their first hook is called.
class TestBox {
 public:
  // `yaml` is added to the config's first five keys.
  explicit TestBox(const std::string& yaml = "");
  TestBox(const TestBox&) = delete;
  TestBox& operator=(const TestBox&) = delete;
  ~TestBox();

  Context& context();
  const Config& config() const;
  const Key& key() const { return key_; }
  const ScratchDir& scratch() const { return scratch_; }
  Path store_dir() const { return scratch_ / "store"; }

 private:
  struct Wired;
  ScratchDir scratch_;
  Key key_;
  std::unique_ptr<Wired> wired_;
};

}  // namespace rehome::testing
