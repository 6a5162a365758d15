#pragma once

#include "tools/diff/Diff.h"
#include "tools/profile/Profile.h"

namespace glassine {

struct ReportRequest {
  /// Where the page goes.
  std::string path;
  /// As in `ProfileRequest`. By default a slow model gets fewer.
  std::optional<int64_t> runs, warmup;
  /// What to compare the run with, if anything.
  std::optional<DiffOptions> comparison;
  /// What a reader should know of the run, such as that its inputs are made up.
  std::vector<std::string> notes;
};

/// Something that stands out.
struct Highlight {
  enum class Level : uint8_t { Error, Warning, Note };

  Level level = Level::Note;
  /// The view that says more: "graph", "time", "memory", "ranges", "error" or "nodes".
  std::string view;
  std::string text;
  /// The node that it is about, or empty, and that node's position.
  std::string node;
  int64_t position = 0;
};

struct Report {
  std::string path;
  int64_t bytes = 0;
  /// The gravest first.
  std::vector<Highlight> highlights;
  /// Why the run failed, if it did. The page then shows what came before.
  std::string error;
};

/// Runs the model, and writes all that can be told of it as one HTML file. Throws `Error` for a
/// library, and for a path that cannot be written or is part of a model. Throws as `diff` does.
Report writeReport(const Session &session, const Samples &samples, const ReportRequest &request,
                   const Reporter &reporter);

std::string toText(const Report &report);
llvm::json::Value toJson(const Highlight &highlight);
llvm::json::Value toJson(const Report &report);

} // namespace glassine
