#include "p2p/probe_notes.hpp"

#include <algorithm>

namespace weir::p2p {

void ProbeNotes::add(const Notice& found, int asked_tag, bool read) {
    const Note note{found.sender, found.envelope, found.message.bytes, asked_tag == any_tag, read, misses_};
    if (notes_.size() == most_notes) {
        auto victim = std::find_if(notes_.begin(), notes_.end(), [](const Note& old) { return old.read; });
        if (victim == notes_.end()) {
            victim = notes_.begin();
            if (misses_ - victim->misses_when_made < patience_) return;
            patience_ *= 2;
        }
        notes_.erase(victim);
    }
    notes_.push_back(note);
}

const ProbeNotes::Note* ProbeNotes::find(const Envelope& pattern) {
    for (Note& note : notes_) {
        if (!matches(pattern, note.envelope) || (pattern.tag == any_tag && !note.asked_any_tag)) continue;
        note.read = true;
        return &note;
    }
    ++misses_;
    return nullptr;
}

void ProbeNotes::forget(const Envelope& pattern) {
    std::erase_if(notes_, [&](const Note& note) { return matches(pattern, note.envelope); });
}

}  // namespace weir::p2p
