#pragma once

#include "import/specialize/Specialization.h"
#include "interp/Bindings.h"
#include "ir/ops/GraphBuilder.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

namespace glassine {

/// Where the importer's next op goes, and the origin that it gets.
struct Cursor {
  GraphBuilder emit() { return {builder, origin}; }

  mlir::OpBuilder builder;
  Location origin;
};

struct Condition {
  Dim lhs;
  Relation relation;
  Dim rhs;

  Condition negated() const;
};

inline Condition isEqual(const Dim &a, const Dim &b) { return {a, Relation::Equal, b}; }
inline Condition isAtMost(const Dim &a, const Dim &b) { return {a, Relation::AtMost, b}; }

/// The symbols of the graph being imported, and what its guards so far establish about them.
/// A `reason` says what is wrong if the condition does not hold.
class Assumptions {
  /// What is known of a dim that has no constant term and leads with a positive coefficient.
  struct Fact {
    Range range = Range::any();
    std::set<int64_t> excluded;
  };

public:
  Assumptions(Cursor &cursor, const Specialization &specialization)
      : cursor(cursor), specialization(specialization) {}

  /// A symbol that is distinct from all others, with a name like `name`.
  Dim newSymbol(StringRef name, Range range = {});
  /// Keeps `name` for the one symbol that `Dim::symbol` will make of it.
  void reserveName(StringRef name) { names.try_emplace(name, names.size()); }

  bool hasWitness() const { return specialization.witness.has_value(); }
  /// The symbols' values in the witness, as far as they are known.
  Bindings &witness() { return witnessValues; }

  /// A dim is opaque if the inputs' shapes do not settle it, so that no witness can tell its value.
  bool isOpaque(const Dim &dim) const;
  void markOpaque(const Dim &symbol) { opaque.insert(symbol); }

  /// Whether the condition holds, if ranges and earlier guards tell.
  std::optional<bool> prove(const Condition &condition) const;
  bool proves(const Condition &condition) const { return prove(condition).value_or(false); }
  /// `min` and `max`, simplified by what is proved.
  Dim least(const Dim &a, const Dim &b) const;
  Dim greatest(const Dim &a, const Dim &b) const;

  /// The proof if there is one, else the witness's answer, else `likely`. Assumes nothing.
  bool predict(const Condition &condition, bool likely) const;
  /// Predicts, and guards the answer. For an opaque condition the answer is a guess. Throws
  /// `ModelError` if the run has refuted both answers, as the iterations of a loop can.
  bool decide(const Condition &condition, bool likely, StringRef reason);
  /// As `decide` for a likely condition, where the caller's other way is right in any case. So only
  /// "yes" is guarded, and an opaque condition is never assumed.
  bool presume(const Condition &condition, StringRef reason);
  /// Guards what every valid run satisfies. Throws `ModelError` if no run can, and `InputError` if
  /// the witness does not.
  void require(const Condition &condition, StringRef reason);
  /// Whether `decide` has answered a question about shapes without a witness, so that what follows
  /// may be wrong for the real inputs.
  bool hasAssumedShapes() const { return assumedShapes; }
  /// Records what is true without a guard.
  void know(const Condition &condition);

  /// The guesses so far whose other answer is not refuted, in order.
  ArrayRef<Guess> openGuesses() const { return guesses; }
  /// How often `decide` has found both answers refuted.
  int64_t varyingAnswers() const { return varyingCount; }

  //===--- Questions ------------------------------------------------------------------------===//
  // A question is named by the path to its site and its number there. "/7/0/from 1/body/2" is the
  // third node in the body of node 7's loop, when that is rolled from iteration 1 on. So a name
  // does not depend on how often, or in which order, other parts of the model are imported.

  struct Site {
    std::string path;
    /// The number of questions and numbered sites in it so far.
    int64_t count = 0;
  };
  /// Enters a site within the current one, until the result is destroyed.
  [[nodiscard]] llvm::SaveAndRestore<Site> enterSite(StringRef name);
  [[nodiscard]] llvm::SaveAndRestore<Site> enterNumberedSite();

  //===--- Regions --------------------------------------------------------------------------===//
  // A region may not run, so what its guards establish ends with it, and no witness can fail them.

  struct Snapshot {
    size_t changes, symbols, guesses;
    bool assumedShapes;
  };
  Snapshot enterRegion();
  void leaveRegion(const Snapshot &before);
  /// Takes back the guesses of a region that is thrown away.
  void forgetGuesses(const Snapshot &before);
  /// Whether all the dim's symbols are from before the snapshot.
  bool isOlder(const Dim &dim, const Snapshot &snapshot) const;

private:
  std::optional<bool> proveByGuards(const Condition &condition) const;
  void guard(const Condition &condition, StringRef reason, std::optional<Guess> guess);
  std::optional<bool> askWitness(const Condition &condition) const;

  Cursor &cursor;
  const Specialization &specialization;
  Bindings witnessValues;
  bool assumedShapes = false;
  Site site;
  std::vector<Guess> guesses;
  int64_t varyingCount = 0, regionDepth = 0;
  /// The symbols' names, each with its index in the order of creation.
  llvm::StringMap<size_t> names;
  llvm::StringMap<int64_t> lastSuffixes;
  std::set<Dim, Dim::Less> opaque;
  std::map<Dim, Fact, Dim::Less> facts;
  /// What each fact was before a region changed it.
  std::vector<std::pair<Dim, std::optional<Fact>>> changes;
};

} // namespace glassine
