// A box that exists for one case: its key, data and store are in a scratch directory, and so is all that
// its sample arguments name.
#pragma once

#include "core/config/config.h"
#include "core/tools/verify/subject.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome::verify {

class ScratchBox {
 public:
  static Result<ScratchBox> make(const Path& scratch, const Subject& subject);

  // It has the default wiring, so the hooks that the subject calls are served.
  const Config& config() const { return config_; }
  // Made from the hook's declared types. With `blocking`, they ask the hook to wait where it can.
  Value arguments(const CataloguedHook& hook, bool blocking) const;

 private:
  using Fields = std::map<std::string, Value>;

  ScratchBox() = default;
  Status reserve_port();
  Fields fields_for(const CataloguedHook& hook) const;

  Config config_;
  Instance instance_;
  Fd port_holder_;  // Bound and not listening, so that nobody else's server has the sample's port.
};

}  // namespace rehome::verify
