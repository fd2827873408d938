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
  };
  return codecs.at(method);
}

}  // namespace weir::rpc
