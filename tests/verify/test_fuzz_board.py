"""Any bytes into the board top's UART: what is damaged is refused, and whatever came, the next request works."""

import numpy as np
from hypothesis import strategies as st
from support import BUS_CONFIGS
from verify.fuzzing import LINE_NOISE, damaged, examples, fault_of

from prizma.golden_model.backend import GoldenCore
from prizma.sim.board import SimulatedBoard
from prizma.sim.jobs import Job
from prizma.spec import packets
from prizma.spec.address_map import address_map
from prizma.spec.frames import ANSWER_BITS, RESULT, answer_field, labelled, pack_frames
from prizma.spec.packets import ADDRESS_BYTES, CHECKSUM_BYTES, END, ITEM_BYTES, OPERATION_BITS, Operation
from prizma.spec.registers import IDENTITY, REGISTER_BYTES, REGISTERS, Access, register_address
from prizma.spec.state import fresh_state

CONFIG = BUS_CONFIGS["small"]
ADDRESSES, BUFFER = address_map(CONFIG), packets.buffer_bytes(CONFIG)
REFUSAL = b""


class Board:
    """Freshly powered up, with no clock but the simulator's."""

    def __init__(self):
        self._run_job, self._sequence = SimulatedBoard(CONFIG)._run_job, 0

    def send(self, content):
        """The bodies of all the replies that come before the line falls silent."""
        job = Job(np.frombuffer(content, np.uint8), 1 << 16, 2000 + 60 * len(content))
        self._run_job(job)
        return [packets.decode(each) for each in job.received.astype(np.uint8).tobytes().split(bytes([END])) if each]

    def packet(self, operation, items):
        self._sequence += 1
        return packets.encode(bytes([self._sequence << OPERATION_BITS | operation]) + items)

    def register(self, name):
        (reply,) = self.send(self.packet(Operation.READ, register_address(name).to_bytes(ADDRESS_BYTES)))
        return int.from_bytes(reply[:-1])


@examples(10, 300)
def test_noise_and_damage_teach_nothing(fuzz):
    refused = []

    @fuzz(st.data())
    def _(data):
        board, golden, refusals = Board(), GoldenCore(CONFIG, fresh_state(CONFIG)), 0
        for _ in range(5):
            words = data.draw(st.binary(min_size=2 * CONFIG.features, max_size=2 * CONFIG.features))
            row, number = np.frombuffer(words, np.int16)[None].copy(), data.draw(st.integers(0, 2))
            label = labelled([number], number < CONFIG.classes)
            packet = board.packet(Operation.FRAMES, pack_frames(row, label).astype(">u2").tobytes())
            # A lone END closes whatever is left open.
            said = board.send(data.draw(LINE_NOISE | damaged(packet))) + board.send(bytes([END]))
            (reply,) = board.send(packet)
            assert set(said) <= {REFUSAL, reply}  # Some damage leaves the packet whole.
            answer = np.frombuffer(reply[:-1], ">i8").astype(np.int64)
            assert [answer_field(answer, name) for name in RESULT.names] == list(golden.process(row, label)[0][0])
            refusals += said.count(REFUSAL)
        assert (board.register("rows"), board.register("bad_frames")) == (5, refusals)
        refused.append(refusals)

    assert any(refused)


@st.composite
def requests(draw):
    """Of any operation, with any address or word, cut anywhere, and up to more than the buffer holds."""
    operation = draw(st.integers(0, (1 << OPERATION_BITS) - 1))
    size = ITEM_BYTES.get(operation, 1)
    addresses = st.integers(0, len(REGISTERS)) | st.integers(0, 1 << ADDRESSES.bits) | st.integers(0, (1 << 24) - 1)
    item = st.builds(lambda word, at: (word << 24 | at).to_bytes(7)[-size:], st.integers(0, (1 << 32) - 1), addresses)
    items = b"".join(draw(st.lists(item, max_size=12)))
    if draw(st.integers(0, 7)) == 7:
        items = (items * BUFFER)[: draw(st.integers(BUFFER - 8, BUFFER) | st.integers(0, 3 * BUFFER))]
    return operation, items[: len(items) - draw(st.sampled_from([0, 0, 0, 1, 2]))]


def is_refused(operation, item):
    address = int.from_bytes(item[-ADDRESS_BYTES:])
    if len(item) < ITEM_BYTES[operation] or address >= len(REGISTERS):
        return len(item) < ITEM_BYTES[operation] or not ADDRESSES.state_base <= address < 1 << ADDRESSES.bits
    return operation == Operation.WRITE and list(REGISTERS.values())[address].access == Access.READ


def check_reply(operation, items, reply):
    """Returns what kind of request it was."""
    half_a_word = operation == Operation.FRAMES and len(items) % 2
    if operation >= len(Operation) or half_a_word or 1 + len(items) + CHECKSUM_BYTES >= BUFFER:
        assert reply == REFUSAL
        return "malformed"
    size = 2 * (CONFIG.features + 1) if operation == Operation.FRAMES else ITEM_BYTES[operation]
    pieces = [items[at : at + size] for at in range(0, len(items), size)]
    if operation == Operation.FRAMES:
        due, refused = len(pieces) * ANSWER_BITS // 8, False
    else:
        due = len(items) // size * REGISTER_BYTES * (operation == Operation.READ)
        refused = any(is_refused(operation, piece) for piece in pieces)
    assert reply[-1] % (1 << OPERATION_BITS) == (refused or due >= BUFFER)
    assert len(reply) - 1 == due or due >= BUFFER
    if operation == Operation.FRAMES and due < BUFFER:
        faults = answer_field(np.frombuffer(reply[:-1], ">i8"), "fault").tolist()
        assert faults == [fault_of(CONFIG, np.frombuffer(piece, ">u2")) for piece in pieces]
    return "refused" if refused else "accepted"


@examples(15, 400)
def test_any_request_under_a_good_checksum(fuzz):
    seen = set()

    @fuzz(st.lists(requests(), min_size=1, max_size=6))
    def _(sent):
        board = Board()
        for operation, items in [*sent, (Operation.FRAMES, bytes(2))]:
            (reply,) = board.send(board.packet(operation, items))
            seen.add(check_reply(operation, items, reply))
        assert board.register("identity") == IDENTITY

    assert seen == {"malformed", "refused", "accepted"}


def test_a_reply_too_long_for_the_buffer_is_marked_as_refused():
    board, items = Board(), bytes(ADDRESS_BYTES * BUFFER // REGISTER_BYTES)
    packet = board.packet(Operation.READ, items)
    for (reply,) in (board.send(packet), board.send(packet)):
        check_reply(Operation.READ, items, reply)
