// Which of a host's addresses and ports a question is about. Used by diagnose_host.
#pragma once

#include "inspect/host.hpp"

namespace cm {

/// Points into the evidence.
struct Subject {
  const LocalAddress* local = nullptr;  ///< Null if the question fixes no address, or the host lacks it.
  std::vector<const Port*> ports;       ///< The address's port, or else all that the question allows.
};

Subject subject_of(const HostQuestion& question, const HostEvidence& evidence);

/// True if the question names a source other than "any".
bool names_source(const HostQuestion& question);

/// The addresses that `port` carries. Link-local ones, which every interface has, are left out.
std::vector<const LocalAddress*> addresses_on(const Port& port, const HostEvidence& evidence);

/// Whether it is an IPoIB interface of `port` in the partition that `choice` names.
bool is_in_partition(const Netdev& netdev, const Port& port, const PkeyChoice& choice);

}  // namespace cm
