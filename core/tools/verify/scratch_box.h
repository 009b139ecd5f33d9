// The throwaway box on which one case of `rehome plugin verify` runs a plugin, and the sample arguments for
// its hooks. The box's key, data and store are in a scratch directory, and so is every path that the samples
// name.
#pragma once

#include "core/config/config.h"
#include "core/tools/verify/subject.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome::verify {

class ScratchBox {
 public:
  // Writes a config, a key and a sample instance into `scratch`, which the caller removes afterwards.
  static Result<ScratchBox> make(const Path& scratch, const Subject& subject);

  // The config has the default wiring, so the hooks that the plugin calls are served.
  const Config& config() const { return config_; }
  // Returns sample arguments, generated from the hook's declared types. With `blocking`, they ask the hook to
  // wait for an hour, if it can wait.
  Value arguments(const CataloguedHook& hook, bool blocking) const;

 private:
  using Fields = std::map<std::string, Value>;

  ScratchBox() = default;
  Status reserve_port();
  Fields fields_for(const CataloguedHook& hook) const;

  Config config_;
  Instance instance_;
  // A socket that is bound and not listening, so that no real server can have the sample's port.
  Fd port_holder_;
};

}  // namespace rehome::verify
