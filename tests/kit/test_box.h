// The basics that all unit tests share: assertions on results, scratch directories, and a box with the real
// wiring.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>

#include "core/config/config.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::testing {

// Returns the result's value. If it is an error, throws, which fails the test with the error's text.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().str());
  return take_value(std::move(result));
}

// Returns the result's error. If it succeeded, throws, which fails the test.
template <class T>
Error error_in(const Result<T>& result) {
  if (result) throw std::runtime_error("an error was expected");
  return result.error();
}

// Polls `condition` until it holds. Returns false after a minute, which no working machine needs.
bool eventually(const std::function<bool()>& condition);

// A temporary directory that is removed with its contents on destruction. Other users can enter it.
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

// Returns the locations of the build tree's plugins and default wiring.
Installation built_installation();
// Returns the path of a plugin from tests/fakes. List it under LOADS in the test's CMakeLists.txt.
Path fake_plugin(std::string_view name);

// A box named "one", with a key, a data_dir and a prepared store in a scratch directory. The real loader
// loads each plugin when one of its hooks is first called.
class TestBox {
 public:
  // `yaml` is appended to a config that sets box, region, data_dir, key_file and store. Throws if it is
  // invalid.
  explicit TestBox(const std::string& yaml = "");
  // Makes another box of `first`'s deployment, named "two" and in another region. It shares the key and the
  // store, so `first` must outlive it.
  TestBox(const TestBox& first, const std::string& yaml);
  TestBox(const TestBox&) = delete;
  TestBox& operator=(const TestBox&) = delete;
  ~TestBox();

  // Returns a context with no deadline, through which the test calls hooks.
  Context& context();
  const Config& config() const;
  const Key& key() const { return key_; }
  const ScratchDir& scratch() const { return scratch_; }
  Path store_dir() const { return store_dir_; }

 private:
  struct Wired;
  void wire(std::string_view name, std::string_view region, const std::string& yaml);

  ScratchDir scratch_;
  Path store_dir_;
  Key key_;
  std::unique_ptr<Wired> wired_;
};

}  // namespace rehome::testing
