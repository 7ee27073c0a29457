target_sources(cm_internal PRIVATE
  exchange.cpp
  histogram.cpp
  inflow.cpp
  known_receivers.cpp
  payload.cpp
  ping_pong.cpp
  prober.cpp
  pump.cpp
  pump_threads.cpp
  receiver.cpp
  receiver_report.cpp
  replies.cpp
  sender.cpp
  sender_report.cpp
  tally.cpp
  window.cpp
)
