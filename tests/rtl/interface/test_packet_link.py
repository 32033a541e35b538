import numpy as np
from blocks import BlockBench

from prizma.rtl.interface.packet_link import PacketLink
from prizma.rtl.lib.memory import Ram, SinglePortRam
from prizma.rtl.vendor.primitives import PORTABLE
from prizma.spec.packets import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, OPERATION_BITS, Operation, encode

BUFFER = 32
PATIENCE = 12 * BUFFER  # cycles for a request to be served and its reply sent
REFUSAL = encode(b"")


def exchange(packets, pages=1):
    """What comes back for each packet from a server that replies with the request reversed, and what it served."""
    random, bench = np.random.default_rng(0), BlockBench()
    depth = (pages + 1) * BUFFER
    link = PacketLink(SinglePortRam(depth, Ram(PORTABLE, [8], depth, 1)), BUFFER)
    request, damaged, replies, served = link.request, bench.watch(link.damaged), [], []

    async def host_and_server(context):
        for packet in packets:
            for byte in packet:
                context.set(link.received.payload, byte)
                context.set(link.received.valid, 1)
                await context.tick()
                context.set(link.received.valid, 0)
                await context.tick()
            replies.append(b"")
            reading, owed = False, []
            for _ in range(pages * PATIENCE):
                context.set(request.items.ready, random.random() < 0.7)
                context.set(link.send.ready, random.random() < 0.7)
                context.set(request.reply.valid, bool(owed))
                context.set(request.done, len(owed) == 1)
                context.set(request.reply.payload, owed.pop() if owed else 0)
                if context.get(request.start):
                    reading = True
                    served.append(b"")
                elif reading and context.get(request.items.valid & request.items.ready):
                    served[-1] += bytes([context.get(request.items.payload)])
                elif reading and context.get(request.exhausted):
                    reading, owed = False, [context.get(request.header), *served[-1][: BUFFER - 4]]
                if context.get(link.send.valid & link.send.ready):
                    replies[-1] += bytes([context.get(link.send.payload)])
                await context.tick()
                if replies[-1].count(END) == 2:
                    break

    bench.run(link, testbenches=[host_and_server])
    return replies, served, sum(damaged)


def body(number, items, operation=Operation.READ):
    return bytes([number << OPERATION_BITS | operation, *items])


def test_requests_are_served_once_and_replies_framed():
    awkward = [END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE, 0, 0xFF]
    sizes, random = [0, 1, BUFFER - 4, *range(2, 12)], np.random.default_rng(0)
    bodies = [body(number, random.choice(awkward, size)) for number, size in enumerate(sizes)]
    sent = [*bodies, bodies[-1]]  # A repeat gets the same reply, and is not served again.
    assert exchange(map(encode, sent)) == ([encode(each[::-1]) for each in sent], [each[1:] for each in bodies], 0)


def test_a_request_may_fill_several_pages_and_one_too_long_spares_the_last_reply():
    longest = body(1, range(3 * BUFFER - 4))
    too_long = [encode(body(2, bytes(size))) for size in (3 * BUFFER - 3, 4 * BUFFER)]
    replies, served, count = exchange([encode(longest), *too_long, encode(longest)], pages=3)
    reply = encode(longest[: BUFFER - 3][::-1])
    assert (replies, served, count) == ([reply, REFUSAL, REFUSAL, reply], [longest[1:]], 2)


def test_damaged_packets_are_refused_and_the_next_is_served():
    good = body(1, b"abc")
    damaged = [
        encode(good).replace(b"b", b"B"),
        encode(good)[:-1] + bytes([ESCAPE, END]),
        encode(b""),
        encode(body(2, bytes(BUFFER - 3))),
        encode(body(3, b"abc", Operation.FRAMES)),  # half a word
        encode(body(4, b"abc", len(Operation))),
    ]
    replies, served, count = exchange([*damaged, encode(good)])
    assert (replies, served, count) == ([*[REFUSAL] * len(damaged), encode(good[::-1])], [b"abc"], len(damaged))
