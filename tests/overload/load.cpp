#include "tests/overload/load.h"

#include "tests/support/sanitized.h"

#include <cstdlib>

#include "proto/wire/transport.h"

namespace weir::test {

std::size_t scaled(std::size_t usual, std::size_t soak) {
  return secure_getenv("WEIR_SOAK") != nullptr ? soak : usual;
}

void check_peak_below(Broker& broker, std::size_t bytes) {
  if (memory_is_measurable) {
    const std::size_t peak_mib = broker.process().peak_resident_bytes() / mib;
    CHECK(peak_mib < bytes / mib);
  }
}

std::shared_ptr<grpc::Channel> narrow_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_DEADLINE_CHECKS, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel("ipv4:" + address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

v1::PublishBatchRequest batch_of(const std::string& destination, std::size_t count,
                                 std::size_t body_bytes) {
  v1::PublishBatchRequest batch;
  batch.set_destination(destination);
  for (std::size_t i = 0; i < count; ++i) {
    batch.add_messages()->mutable_body()->assign(body_bytes, 'x');
  }
  return batch;
}

RawCall::RawCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& method)
    : stream_(grpc::GenericStub(channel).PrepareCall(&context, method, &queue_)) {
  stream_->StartCall(this);
  wait();
}

RawCall::~RawCall() {
  context.TryCancel();
}

bool RawCall::write(const grpc::ByteBuffer& frame) {
  stream_->Write(frame, this);
  return wait();
}

bool RawCall::write(const google::protobuf::Message& request) {
  const grpc::Slice slice = wire::to_slice(request.SerializeAsString());
  return write(grpc::ByteBuffer(&slice, 1));
}

grpc::Status RawCall::finish() {
  stream_->WritesDone(this);
  wait();
  grpc::ByteBuffer frame;
  do {
    stream_->Read(&frame, this);
  } while (wait());
  grpc::Status status;
  stream_->Finish(&status, this);
  wait();
  return status;
}

bool RawCall::wait() {
  void* tag = nullptr;
  bool ok = false;
  return queue_.Next(&tag, &ok) && ok;
}

Bystander::Bystander(const Broker& broker) : stubs_(broker) {
  stubs_.must(&Admin::CreateQueue, "name: 'bystander' settings { transient: true }");
  stream_ = stubs_.broker->Subscribe(&context_);
  stream_->Write(proto<v1::SubscribeRequest>("start { source: 'bystander' }"));
  be_served();
}

void Bystander::be_served() {
  const std::string id = stubs_.must(&Data::Publish, "destination: 'bystander'").id();
  v1::SubscribeResponse response;
  while (response.deliveries().empty()) {
    REQUIRE(stream_->Read(&response));
  }
  REQUIRE(response.deliveries(0).id() == id);
  v1::SubscribeRequest ack;
  ack.add_settlements()->set_receipt(response.deliveries(0).receipt());
  ack.mutable_settlements(0)->set_action(v1::ACK);
  REQUIRE(stream_->Write(ack));
  REQUIRE(stream_->Read(&response));
  REQUIRE_FALSE(response.settled(0).results(0).has_error());
}

}  // namespace weir::test
