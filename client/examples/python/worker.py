#!/usr/bin/python3
"""Charges each order at the payment gateway, behind the broker's circuit breaker."""

import os
import signal
import socket
import sys
import time
import uuid
from collections import deque
from collections.abc import Iterator
from queue import SimpleQueue

import grpc
from google.protobuf.duration_pb2 import Duration
from weir.v1 import broker_pb2 as api
from weir.v1.breaker_pb2 import Breaker, BreakerSettings
from weir.v1.broker_pb2_grpc import BrokerStub
from weir.v1.message_pb2 import Delivery, Failure

# Four calls that time out still fit in the queue's lease of 30 s, so no lease needs extending.
PREFETCH = 4
CALL_TIMEOUT_SECONDS = 5


def say(what: str) -> None:
    print(f"python    {what}", flush=True)


def charge(gateway: str, order: bytes) -> None:
    host, _, port = gateway.rpartition(":")
    with socket.create_connection((host, int(port)), CALL_TIMEOUT_SECONDS) as call:
        call.sendall(order + b"\n")
        if not call.recv(64):
            raise ConnectionError("the gateway hung up")


def handle(gateway: str, delivery: Delivery) -> api.Settlement:
    order = delivery.message.body.decode(errors="replace")
    try:
        charge(gateway, delivery.message.body)
    except OSError as error:
        say(f"could not charge {order}: {error}")
        failure = Failure(type="gateway-down", text=str(error))
        return api.Settlement(receipt=delivery.receipt, action=api.NACK, error=failure)
    say(f"charged {order}")
    return api.Settlement(receipt=delivery.receipt, action=api.ACK)


def consume(broker: BrokerStub, start: api.SubscribeStart, gateway: str) -> None:
    """Works through one stream, until it ends."""
    requests: SimpleQueue[api.SubscribeRequest | None] = SimpleQueue()
    requests.put(api.SubscribeRequest(start=start, prefetch=PREFETCH))
    responses: Iterator[api.SubscribeResponse] = broker.Subscribe(iter(requests.get, None))
    unstarted: deque[Delivery] = deque()
    unanswered = 0

    def settle(settlement: api.Settlement) -> None:
        nonlocal unanswered
        unanswered += 1
        requests.put(api.SubscribeRequest(settlements=[settlement]))

    try:
        for response in responses:
            if response.HasField("subscribed"):
                say(f"subscribed as {start.subscriber_id}")
            for answer in response.settled:
                unanswered -= 1
                if answer.results[0].HasField("error"):
                    say(answer.results[0].error.message)
            if response.HasField("breaker"):
                say(f"breaker {Breaker.Position.Name(response.breaker.state).lower()}")
            while response.breaker.state == Breaker.OPEN and unstarted:
                settle(api.Settlement(receipt=unstarted.popleft().receipt, action=api.RELEASE))
            unstarted.extend(response.deliveries)
            # The broker tells of an opening before it answers the nack that caused it, so waiting
            # for answers spares a dead gateway the orders that are already here.
            if unstarted and not unanswered:
                settle(handle(gateway, unstarted.popleft()))
    finally:
        requests.put(None)


def main(gateway: str) -> None:
    channel = grpc.insecure_channel(
        os.environ.get("WEIR_SERVER", "127.0.0.1:7400"),
        options=[("grpc.max_reconnect_backoff_ms", 1000), ("grpc.keepalive_time_ms", 30_000)],
    )
    start = api.SubscribeStart(
        source="orders",
        name="python",
        # The same on every stream, so that the broker ends the old one if it still thinks it open.
        subscriber_id=str(uuid.uuid4()),
        breaker=BreakerSettings(threshold=3, trip_timeout=Duration(seconds=2), circuit="payments"),
    )
    while True:
        try:
            consume(BrokerStub(channel), start, gateway)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                sys.exit(error.details())
            say(f"reconnecting: {error.details()}")
        time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: worker.py GATEWAY_HOST:PORT")
    # Just ending is safe: the broker gives what this held to another worker.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    main(sys.argv[1])
