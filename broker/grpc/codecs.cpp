#include "broker/grpc/codecs.h"

#include <map>

namespace weir::rpc {

const Codec& codec_for(const std::string& method) {
  static const std::map<std::string, Codec> codecs{
      {"Publish", {decode_publish, encode_publish}},
      {"PublishBatch", {decode_publish_batch, encode_publish_batch}},
      {"PublishStream", {decode_publish_batch, encode_publish_batch, decode_publish_batch}},
      {"Receive", {decode_proto<v1::ReceiveRequest>, encode_receive}},
      {"Settle", {decode_settle, encode_settle}},
      {"SettleBatch", {decode_settle_batch, encode_settle_batch}},
      {"Transact", {decode_transact, encode_publish_batch}},
      {"Ask", {decode_ask, encode_ask}},
      {"Multiplex", {decode_multiplex, nullptr, decode_multiplex}},
      {"Subscribe", {decode_subscribe_first, encode_subscribe, decode_subscribe_later}},
      {"CreateQueue", {decode_proto<v1::CreateQueueRequest>, encode_proto}},
      {"GetQueue", {decode_proto<v1::GetQueueRequest>, encode_proto}},
      {"ListQueues", {decode_proto<v1::ListQueuesRequest>, encode_proto}},
      {"UpdateQueue", {decode_proto<v1::UpdateQueueRequest>, encode_proto}},
      {"PauseQueue", {decode_proto<v1::PauseQueueRequest>, encode_proto}},
      {"ResumeQueue", {decode_proto<v1::ResumeQueueRequest>, encode_proto}},
      {"ResumeGroup", {decode_proto<v1::ResumeGroupRequest>, encode_proto}},
      {"DeleteQueue", {decode_proto<v1::DeleteQueueRequest>, encode_proto}},
      {"Peek", {decode_proto<v1::PeekRequest>, encode_peek}},
      {"CreateTopic", {decode_proto<v1::CreateTopicRequest>, encode_proto}},
      {"GetTopic", {decode_proto<v1::GetTopicRequest>, encode_proto}},
      {"ListTopics", {decode_proto<v1::ListTopicsRequest>, encode_proto}},
      {"DeleteTopic", {decode_proto<v1::DeleteTopicRequest>, encode_proto}},
      {"Bind", {decode_proto<v1::BindRequest>, encode_proto}},
      {"Unbind", {decode_proto<v1::UnbindRequest>, encode_proto}},
      {"DeadLetterMessage", {decode_proto<v1::DeadLetterMessageRequest>, encode_proto}},
      {"CountMessages", {decode_proto<v1::CountMessagesRequest>, encode_proto}},
      {"Purge", {decode_proto<v1::PurgeRequest>, encode_proto}},
      {"Redrive", {decode_proto<v1::RedriveRequest>, encode_proto}},
      {"GetJob", {decode_proto<v1::GetJobRequest>, encode_proto}},
      {"ListJobs", {decode_proto<v1::ListJobsRequest>, encode_proto}},
      {"CancelJob", {decode_proto<v1::CancelJobRequest>, encode_proto}},
      {"GetCircuit", {decode_proto<v1::GetCircuitRequest>, encode_proto}},
      {"ListCircuits", {decode_proto<v1::ListCircuitsRequest>, encode_proto}},
      {"ForceCircuit", {decode_proto<v1::ForceCircuitRequest>, encode_proto}},
      {"CreateBucket", {decode_proto<v1::CreateBucketRequest>, encode_proto}},
      {"GetBucket", {decode_proto<v1::GetBucketRequest>, encode_proto}},
      {"ListBuckets", {decode_proto<v1::ListBucketsRequest>, encode_proto}},
      {"DeleteBucket", {decode_proto<v1::DeleteBucketRequest>, encode_proto}},
      {"ListEntries", {decode_proto<v1::ListEntriesRequest>, encode_proto}},
      {"CreateSchedule", {decode_proto<v1::CreateScheduleRequest>, encode_proto}},
      {"GetSchedule", {decode_proto<v1::GetScheduleRequest>, encode_proto}},
      {"ListSchedules", {decode_proto<v1::ListSchedulesRequest>, encode_proto}},
      {"UpdateSchedule", {decode_proto<v1::UpdateScheduleRequest>, encode_proto}},
      {"DeleteSchedule", {decode_proto<v1::DeleteScheduleRequest>, encode_proto}},
      {"GetEntry", {decode_proto<v1::GetEntryRequest>, encode_entry}},
      {"WriteEntry", {decode_write_entry, encode_publish_batch}},
      {"Watch", {decode_proto<v1::WatchRequest>, encode_watch, decode_watch_later}},
  };
  return codecs.at(method);
}

const Codec* multiplexed_codec(int field) {
  using Fields = v1::MultiplexRequest::Call;
  static const std::map<int, const Codec*> codecs{
      {Fields::kTransactFieldNumber, &codec_for("Transact")},
      {Fields::kAskFieldNumber, &codec_for("Ask")},
      {Fields::kGetEntryFieldNumber, &codec_for("GetEntry")}};
  const auto found = codecs.find(field);
  return found == codecs.end() ? nullptr : found->second;
}

}  // namespace weir::rpc
