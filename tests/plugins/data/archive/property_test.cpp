#include "tests/kit/property.h"
#include "tests/plugins/data/archive/mutator.h"

namespace rehome::testing {
namespace {

// Each change is the seed of a Mutator's.
using Changes = std::vector<unsigned>;

class AnyTree : public Case<ArchiveTest> {
 public:
  void travel(const Changes& changes, bool stopped, bool assembles_ahead) {
    for (const unsigned change : changes) Mutator(source, change).mutate();
    last_ = is_live ? send_live(stopped) : send(stopped);
    must(apply(last_));
    if (assembles_ahead) assemble_ahead();
  }

  void check_arrival() {
    const Path tree = assemble();
    RC_ASSERT(describe_tree(tree) == describe_tree(source));
    RC_ASSERT(digest_of(tree).str() == last_.files.str());
  }

  bool is_live = false;

 private:
  Round last_;
};

TEST(ArchiveProperty, AnyTreeSurvivesAnySeriesOfRounds) {
  expect_property(30, [] {
    const auto changes = rc::gen::scale(0.5, rc::gen::container<Changes>(any_of_all<unsigned>()));
    const auto rounds = *rc::gen::container<std::vector<Changes>>(*rc::gen::inRange<size_t>(0, 6), changes);
    AnyTree tree;
    tree.is_live = *any_of_all<bool>();
    for (const Changes& round : rounds) tree.travel(round, false, *any_of_all<bool>());
    tree.travel(*changes, true, false);
    tree.check_arrival();
  });
}

}  // namespace
}  // namespace rehome::testing
