#include "passes/Decisions.h"

#include "mlir/IR/Action.h"

namespace glassine {

namespace {
constexpr RewriteInfo rewrites[] = {
#define GLASSINE_ENTRY(enumerator, name, effect) {Rewrite::enumerator, name, effect},
    GLASSINE_REWRITES(GLASSINE_ENTRY)
#undef GLASSINE_ENTRY
};

struct RewriteAction : mlir::tracing::ActionImpl<RewriteAction> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RewriteAction)
  static constexpr llvm::StringLiteral tag = "gl-rewrite";

  RewriteAction(ArrayRef<mlir::IRUnit> units, Rewrite rewrite, Location origin,
                const llvm::Twine *what)
      : ActionImpl(units), rewrite(rewrite), origin(origin), what(what) {}
  void print(llvm::raw_ostream &os) const override { os << nameOf(rewrite); }

  Rewrite rewrite;
  Location origin;
  const llvm::Twine *what;
};
} // namespace

ArrayRef<RewriteInfo> allRewrites() { return rewrites; }

StringRef nameOf(Rewrite rewrite) { return rewrites[static_cast<size_t>(rewrite)].name; }

void filterRewrites(MLIRContext &context, std::function<bool(Rewrite, Location, StringRef)> admit) {
  context.registerActionHandler(
      [admit = std::move(admit)](function_ref<void()> apply, const mlir::tracing::Action &action) {
        const auto *request = dyn_cast<RewriteAction>(&action);
        if (!request || admit(request->rewrite, request->origin, request->what->str()))
          apply();
      });
}

bool Decisions::allow(Rewrite rewrite, Location origin, const llvm::Twine &what) const {
  bool allowed = false;
  if (isEnabled(rewrite))
    origin.getContext()->executeAction<RewriteAction>([&] { allowed = true; }, {}, rewrite, origin,
                                                      &what);
  if (allowed)
    report(Remark::Kind::Applied, nameOf(rewrite), origin, what);
  return allowed;
}

void Decisions::decline(Rewrite rewrite, Location origin, const llvm::Twine &why) const {
  if (isEnabled(rewrite))
    report(Remark::Kind::Declined, nameOf(rewrite), origin, why);
}

void Decisions::note(StringRef topic, Location origin, const llvm::Twine &text) const {
  report(Remark::Kind::Note, topic, origin, text);
}

void Decisions::warn(Location origin, const llvm::Twine &text) const {
  report(Remark::Kind::Warning, "", origin, text);
}

void Decisions::report(Remark::Kind kind, StringRef topic, Location origin,
                       const llvm::Twine &text) const {
  if (listener)
    listener({kind, topic, origin, text.str()});
}

} // namespace glassine
