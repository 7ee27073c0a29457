#include "device/quirks.hpp"

#include <algorithm>

namespace cm {

// From the drivers in Linux 6.12's drivers/infiniband, and the providers of rdma-core.
std::span<const Quirks> all_quirks() {
  static const Quirks table[] = {
      // rxe, which older kernels give no vendor, and siw
      {.vendors = {0xffffff, 0, 0x626d74},
       .pins_queues = false,
       .is_software = true,
       .source_port = Quirks::SourcePort::ByQpNumber,
       .resends = {"completer_retry_err"},
       .repeats = {"rcvd_seq_err", "duplicate_request", "out_of_seq_request"}},
      // mlx5
      {.vendors = {0x02c9, 0x15b3},
       .scatter_variable = "MLX5_SCATTER_TO_CQE",
       .source_port = Quirks::SourcePort::ByFlowLabel,
       .resends = {"local_ack_timeout_err", "packet_seq_err", "implied_nak_seq_err", "roce_adp_retrans"},
       .repeats = {"duplicate_request", "out_of_sequence"},
       .overruns = {"out_of_buffer"},
       .congestion = {"np_ecn_marked_roce_packets", "np_cnp_sent", "rp_cnp_handled", "rp_cnp_ignored"}},
      // bnxt_re
      {.vendors = {0x14e4},
       .resends = {"to_retransmits", "seq_err_naks_rcvd"},
       .repeats = {"dup_req", "oos_drop_count"},
       .overruns = {"rx_out_of_buffer"},
       .congestion = {"rx_ecn_marked_pkts", "rx_cnp_pkts", "tx_cnp_pkts", "rx_roce_discards",
                      "tx_roce_discards"}},
      // irdma
      {.vendors = {0x8086},
       .resends = {"tcpRetransSegs", "RetransSegs"},
       .congestion = {"RxECNMrkd", "cnpSent", "cnpHandled", "cnpIgnored", "ip4InDiscards", "ip6InDiscards"}},
      // cxgb4, which counts for the whole device
      {.vendors = {0x1425}, .resends = {"ip4RetransSegs", "ip6RetransSegs"}},
  };
  return table;
}

const Quirks& quirks_of(const Port& port) {
  static const Quirks unknown;
  const std::span<const Quirks> table = all_quirks();
  const auto found = std::ranges::find_if(
      table, [&](const Quirks& row) { return std::ranges::count(row.vendors, port.vendor_id) > 0; });
  return found != table.end() ? *found : unknown;
}

}  // namespace cm
