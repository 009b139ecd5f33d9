#include "plugins/store-s3/probe.h"

#include "plugins/common/store_probe.h"
#include "plugins/store-s3/reading.h"

namespace rehome::s3 {
namespace {

class Probe {
 public:
  Probe(Context& context, Bucket& bucket) : context_(context), bucket_(bucket) {}

  Result<Conduct> run() {
    // Without leave to list, S3 answers 403 for an absent key, and then nothing could ever be created.
    TRY(look(context_, bucket_, key_, ""));
    Result<std::vector<std::string>> broken =
        find_broken_conditions([this](PutCondition condition, const std::string& version) {
          return try_spellings(condition, version);
        });
    const Result<bool> kept = remove_object(context_, bucket_, key_);
    conduct_.broken_conditions = TRY(std::move(broken));
    conduct_.keeps_versions = TRY(kept);
    if (conduct_.broken_conditions.empty()) conduct_.dialect.creates_on_match = TRY(creates_on_match());
    return conduct_;
  }

 private:
  Result<std::string> put(PutCondition condition, const std::string& version) {
    return put_object(context_, bucket_, {"", key_, condition, version}, Payload(random_hex(16)),
                      conduct_.dialect);
  }

  // The first swap cites the right version, so a refusal of that one is about its spelling.
  Result<std::string> try_spellings(PutCondition condition, const std::string& version) {
    Result<std::string> written = put(condition, version);
    if (condition != PutCondition::if_match || !swapped_.empty()) return written;
    if (failed_with(written, Code::conflict)) {
      conduct_.dialect.wants_bare_etags = true;
      written = put(condition, version);
    }
    swapped_ = written.value_or("");
    return written;
  }

  // In doubt it is taken to, which costs only a request for each swap.
  Result<bool> creates_on_match() {
    if (failed_with(put(PutCondition::if_match, swapped_), Code::conflict)) return false;
    TRY(remove_object(context_, bucket_, key_));
    return true;
  }

  Context& context_;
  Bucket& bucket_;
  std::string key_ = new_probe_key();
  std::string swapped_;
  Conduct conduct_;
};

}  // namespace

Result<Conduct> probe_conduct(Context& context, Bucket& bucket) { return Probe(context, bucket).run(); }

}  // namespace rehome::s3
