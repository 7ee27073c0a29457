// The leader's plan: few probes on every pair first, then more wherever there is doubt.
#pragma once

#include "mesh/assembly.hpp"
#include "mesh/layout.hpp"

namespace cm {

class Conductor {
 public:
  Conductor(Assembly& assembly, const MeshOptions& options, const MeshProgress& progress);

  /// Throws if it is interrupted; `survey` then has the endpoints, if it got that far.
  void run(Survey& survey);
  const PairSet& planned() const { return layout_.planned; }

 private:
  struct Doubts {
    explicit Doubts(std::uint32_t endpoints) : doubtful(endpoints), silent(endpoints), losing(endpoints) {}
    PairSet doubtful;
    PairSet silent;
    PairSet losing;
  };

  void open();
  Doubts examine(const Trial& trial, const PairSet& pairs);
  Doubts confirm(const Trial& trial, const PairSet& pairs, Doubts doubts);
  void soak(const std::vector<std::pair<Trial, PairSet>>& trials);
  Doubts run_pass(const Trial& trial, const PairSet& pairs, std::uint32_t count, Duration grace,
                  bool soak = false);
  void summarize(Survey& survey);
  IndexSet able(Carrier carrier) const;
  PairSet usable(Carrier carrier) const { return layout_.planned.among(able(carrier)); }
  void note_findings(std::uint32_t host, Findings findings);

  Assembly& assembly_;
  const MeshOptions& options_;
  const MeshProgress& progress_;
  Layout layout_;
  std::vector<Findings> host_findings_;
  std::map<Trial, PairSet> probed_;
  std::uint32_t passes_ = 0;
};

}  // namespace cm
