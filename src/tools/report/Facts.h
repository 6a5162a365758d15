#pragma once

#include "tools/diff/Diff.h"
#include "tools/profile/Profile.h"
#include "tools/report/History.h"
#include "tools/report/Ranges.h"
#include "tools/summary/Summary.h"

namespace glassine {

struct Highlight;
struct ReportRequest;

/// All that is known of a model. The ranges and the errors are over all samples, and the rest is of
/// one run.
struct Facts {
  /// The first sample on which the model fails, or else the first of all.
  Sample sample;
  /// The options of the variant that served the run.
  Options options;
  ModelMetadata metadata;
  /// Why the run failed, if it did, and the number of the step that was under way, if one was.
  std::string error;
  std::optional<size_t> failedStep;
  /// Absent if the run failed, or was interpreted.
  std::optional<Profile> profile;
  /// Absent if the run failed, or nothing was to be compared.
  std::optional<DiffResult> diff;
  Summary summary;
  History history;
  std::shared_ptr<const SourceGraph> graph;
  Ranges ranges;
};

/// The gravest first.
std::vector<Highlight> findHighlights(const Facts &facts);

/// The document that the page's script starts from.
llvm::json::Value pageData(const Facts &facts, const ReportRequest &request,
                           ArrayRef<Highlight> highlights);

} // namespace glassine
