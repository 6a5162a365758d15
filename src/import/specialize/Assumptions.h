#pragma once

#include "interp/Bindings.h"
#include "ir/GraphBuilder.h"

#include "llvm/ADT/StringSet.h"

#include <map>
#include <set>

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
  Assumptions(Cursor &cursor, bool hasWitness, const std::set<Guess> &refuted)
      : cursor(cursor), witnessed(hasWitness), refuted(refuted) {}

  /// A symbol that is distinct from all others, with a name like `name`.
  Dim newSymbol(StringRef name, Range range = {});
  /// Keeps `name` for the one symbol that `Dim::symbol` will make of it.
  void reserveName(StringRef name) { names.try_emplace(name, names.size()); }

  bool hasWitness() const { return witnessed; }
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
  /// Predicts, and guards the answer. An opaque condition is guessed, unless a run has refuted
  /// that. Throws `ModelError` if one run has refuted both answers, as the iterations of a loop
  /// can.
  bool decide(const Condition &condition, bool likely, StringRef reason);
  /// As `decide` for a likely condition, where the caller's other way is right in any case. So only
  /// "yes" is guarded, and an opaque condition is never assumed.
  bool presume(const Condition &condition, StringRef reason);
  /// Guards what every valid run satisfies. Throws `ModelError` if no run can, and `InputError` if
  /// the witness does not.
  void require(const Condition &condition, StringRef reason);
  /// Whether `decide` has had to guess, so that what follows may be wrong for the real inputs.
  bool hasGuessed() const { return guessed; }
  /// Records what is true without a guard.
  void know(const Condition &condition);

  /// Those about opaque conditions, in order.
  ArrayRef<Guess> guessesMade() const { return guesses; }
  /// How often `decide` has found both answers refuted.
  int64_t dilemmas() const { return dilemmaCount; }

  //===--- Regions --------------------------------------------------------------------------===//
  // A region may not run, so what its guards establish ends with it, and no witness can fail them.

  struct Snapshot {
    size_t changes, symbols, guesses;
    bool guessed;
  };
  Snapshot enterRegion();
  void leaveRegion(const Snapshot &before);
  /// For a region that is thrown away.
  void forgetGuesses(const Snapshot &before);
  /// Whether all the dim's symbols are from before the snapshot.
  bool isOlder(const Dim &dim, const Snapshot &snapshot) const;

private:
  std::optional<bool> proveByGuards(const Condition &condition) const;
  void guard(const Condition &condition, StringRef reason, std::optional<Guess> guess);
  std::optional<bool> askWitness(const Condition &condition) const;

  Cursor &cursor;
  bool witnessed, guessed = false;
  Bindings witnessValues;
  const std::set<Guess> &refuted;
  std::vector<Guess> guesses;
  /// Added to a guess's place to give its number, so that none has the number of a dilemma.
  size_t skippedNumbers = 0;
  int64_t dilemmaCount = 0;
  int64_t regionDepth = 0;
  /// Each with the number of those before it.
  llvm::StringMap<size_t> names;
  llvm::StringMap<int64_t> lastSuffixes;
  std::set<Dim, Dim::Less> opaque;
  std::map<Dim, Fact, Dim::Less> facts;
  /// What each fact was before a region changed it.
  std::vector<std::pair<Dim, std::optional<Fact>>> changes;
};

} // namespace glassine
