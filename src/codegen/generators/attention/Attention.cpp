// weigh(softmax(score(Q K))) V, where `score` and `weigh` are any elementwise ops. A prompt has
// many queries, and a step of decoding has few. Each has loops of its own, and the run chooses.

#include "codegen/generators/attention/KeySpans.h"
#include "codegen/generators/attention/QueryPanels.h"

namespace glassine {

namespace {
class AttentionGenerator : public Generator {
public:
  AttentionGenerator(Kernel &kernel, AttentionSchedule schedule)
      : Generator(kernel), heads(kernel, schedule.getLanes()),
        panel(schedule.getTile().vectors * schedule.getLanes()) {
    bool mayBeFew = !provablyAtMost(panel, heads.queries);
    bool mayBeMany = !provablyAtMost(heads.queries + 1, panel);
    Dim isFew = !mayBeFew ? 0 : !mayBeMany ? 1 : min(max(panel - heads.queries, 0), 1);
    if (mayBeMany)
      many = makeQueryPanels(kernel, heads, schedule, 1 - isFew);
    if (mayBeFew)
      few = makeKeySpans(kernel, heads, schedule, isFew);
  }

  Dim unitCount() const override {
    return (many ? many->unitCount() : 0) + (few ? few->unitCount() : 0);
  }
  Shape barriers() const override { return few ? few->barriers() : Shape(); }

  void emitUnit(Index unit, Index firstUnit) override {
    if (!few || !many)
      return (few ? few : many)->emitUnit(unit, firstUnit);
    emit.when(
        emit.less(emit.dim(heads.queries), panel), [&] { few->emitUnit(unit, firstUnit); },
        [&] { many->emitUnit(unit, firstUnit); });
  }

private:
  Heads heads;
  /// How many queries fill the vectors of a tile.
  int64_t panel;
  std::unique_ptr<Generator> many, few;
};
} // namespace

std::unique_ptr<Generator> makeGenerator(Kernel &kernel, AttentionSchedule schedule) {
  return std::make_unique<AttentionGenerator>(kernel, schedule);
}

} // namespace glassine
