// Keeping the ledger of a staged tree.
#pragma once

#include "plugins/data/archive/changes.h"
#include "plugins/data/archive/ledger.h"
#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/touched.h"

namespace rehome::archiving {

// Passes changes on, and writes the ledger that they make of the base's.
class Recorder final : public Changes {
 public:
  Recorder(LedgerReader base, LedgerDraft& ledger, Changes& next)
      : base_(std::move(base)), ledger_(ledger), next_(next) {}

  Status remove(const std::string& path) override {
    TRY(drop(path, true));
    return next_.remove(path);
  }
  Status put(const Entry& entry) override {
    TRY(replace(entry));
    return next_.put(entry);
  }
  Status patch(const Entry& entry) override {
    TRY(replace(entry));
    return next_.patch(entry);
  }
  Status write(int64_t offset, std::string_view bytes) override { return next_.write(offset, bytes); }
  Status punch(const Extent& hole) override { return next_.punch(hole); }

  Status finish() {
    TRY(keep_until(past_all_paths_));
    return ledger_.close();
  }

  const Touched& touched() const { return touched_; }

 private:
  const std::string& current() const { return base_.current()->entry.path; }

  Status keep_until(std::string_view path) {
    if (ledger_.is_patch()) {
      const int64_t from = base_.offset();
      TRY(base_.skip_to(path));
      ledger_.keep({from, base_.offset() - from});
    }
    while (base_.current() && comes_before(current(), path)) {
      TRY(ledger_.append(line_of(*base_.current())));
      TRY(base_.next());
    }
    return {};
  }

  Status drop(const std::string& path, bool with_all_below) {
    touched_.add(path);
    TRY(keep_until(path));
    while (base_.current() && (current() == path || (with_all_below && is_below(current(), path)))) {
      TRY(base_.next());
    }
    return {};
  }

  Status replace(const Entry& entry) {
    TRY(drop(entry.path, entry.kind != Kind::directory));
    return ledger_.append(line_of(Listed{entry}));
  }

  // It is longer than any path that a ledger can have.
  const std::string past_all_paths_ = std::string(max_path_bytes + 1, '\xff');
  LedgerReader base_;
  LedgerDraft& ledger_;
  Changes& next_;
  Touched touched_;
};

}  // namespace rehome::archiving
