# What else must hold of Fluent Bit for the glue to work, beyond the hooks that are checked where
# they are set. Included by FluentBit.cmake.

# The outputs that must be seen to call flb_split_<name>. Without its hook, an output's compression
# would hide the size of its bodies, and before v5.0 it would count group markers as records.
set(FLB_OUTPUT_SPLIT_CALLERS_hook_gzip_compress
  http azure_logs_ingestion splunk datadog loki es opensearch opentelemetry stackdriver nrlogs
  prometheus_remote_write)
set(FLB_OUTPUT_SPLIT_CALLERS_hook_zstd_compress http opentelemetry)
set(FLB_OUTPUT_SPLIT_CALLERS_hook_snappy_compress http prometheus_remote_write)
set(FLB_OUTPUT_SPLIT_CALLERS_hook_mp_count
  azure_logs_ingestion datadog loki stackdriver nrlogs logdna bigquery)
set(FLB_OUTPUT_SPLIT_CALLERS_hook_unpack_next azure_logs_ingestion)
set(FLB_OUTPUT_SPLIT_CALLERS_encode_records http)
set(FLB_OUTPUT_SPLIT_CALLERS_encode_raw_to_json
  azure_logs_ingestion splunk datadog loki es opensearch stackdriver nrlogs logdna)

# Stops unless `function` in Fluent Bit's `file` has each of the other arguments, in their order,
# and the last of them only after all the others.
function(_flb_output_split_require_order file function purpose)
  file(READ "${PROJECT_SOURCE_DIR}/src/${file}" text)
  string(REGEX MATCH "\nint ${function}\\([^;{]*{.*" text "${text}")
  string(FIND "${text}" "\n}" end)
  string(SUBSTRING "${text}" 0 ${end} text)

  set(before -1)
  set(markers ${ARGN})
  list(POP_BACK markers last)
  foreach(marker IN LISTS markers)
    string(FIND "${text}" "${marker}" at REVERSE)
    if(at LESS_EQUAL before)
      set(text "")
    endif()
    set(before ${at})
  endforeach()
  string(FIND "${text}" "${last}" at)
  if(at LESS_EQUAL before)
    list(JOIN ARGN "', then '" expected)
    message(FATAL_ERROR "flb-output-split does not fit this Fluent Bit: ${function}() in ${file} "
      "should have '${expected}', by which we tell ${purpose}.")
  endif()
endfunction()

function(flb_output_split_check_host)
  _flb_output_split_require_order(flb_http_client.c flb_http_do_request
    "whether a request was begun" "header_len++" "flb_io_net_write(")
  _flb_output_split_require_order(flb_http_client.c flb_http_do_request
    "whether a request was uploaded whole" "flb_io_net_write(" "ts_start =")
  _flb_output_split_require_order(flb_http_client.c flb_http_do_request
    "a request's head from its body" "c->header_buf, c->header_len," "c->body_buf, c->body_len,")
  _flb_output_split_require_order(flb_upstream.c flb_upstream_conn_release
    "whether a connection is reused" "ka_count++")

  set(hooks hook_gzip_compress hook_zstd_compress hook_snappy_compress hook_mp_count
    encode_records encode_raw_to_json)
  if(FLB_VERSION_MAJOR LESS 5)
    list(APPEND hooks hook_unpack_next)
  endif()
  flb_output_split_chosen_outputs(outputs)
  foreach(name IN LISTS outputs)
    set(called flb_split_conn_get)
    foreach(hook IN LISTS hooks)
      if(name IN_LIST FLB_OUTPUT_SPLIT_CALLERS_${hook})
        list(APPEND called flb_split_${hook})
      endif()
    endforeach()
    flb_output_split_require_hooks(flb-plugin-out_${name} "" ${called} "!flb_[a-z0-9]+_compress")
  endforeach()
endfunction()
