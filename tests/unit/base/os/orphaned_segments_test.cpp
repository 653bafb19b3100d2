#include "base/os/orphaned_segments.hpp"

#include <gtest/gtest.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace weir {
namespace {

/// A segment that a child has made, and that this process has attached.
class OrphanedSegments : public testing::Test {
protected:
    void make(int mode) {
        int ends[2];
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        creator_ = fork();
        ASSERT_GE(creator_, 0);
        if (creator_ == 0) {
            close(ends[0]);
            id_ = shmget(IPC_PRIVATE, 4096, IPC_CREAT | mode);
            _exit(write(ends[1], &id_, sizeof id_) == sizeof id_ && read(ends[1], &id_, 1) == 0 ? 0 : 1);
        }
        close(ends[1]);
        line_ = ends[0];
        ASSERT_EQ(read(line_, &id_, sizeof id_), sizeof id_);
        base_ = shmat(id_, nullptr, 0);
        ASSERT_NE(reinterpret_cast<std::intptr_t>(base_), -1);
    }

    void end_creator() {
        close(line_);
        EXPECT_EQ(waitpid(creator_, nullptr, 0), creator_);
    }

    [[nodiscard]] bool is_marked_after_sweep() const {
        remove_orphaned_segments();
        shmid_ds status{};
        EXPECT_EQ(shmctl(id_, IPC_STAT, &status), 0);
        return (status.shm_perm.mode & SHM_DEST) != 0;
    }

    void TearDown() override {
        EXPECT_EQ(shmctl(id_, IPC_RMID, nullptr), 0);
        EXPECT_EQ(shmdt(base_), 0);
    }

private:
    pid_t creator_ = -1;
    int line_ = -1;
    int id_ = -1;
    void* base_ = nullptr;
};

TEST_F(OrphanedSegments, AnAttachedSegmentIsRemovedOnceItsCreatorHasDied) {
    ASSERT_NO_FATAL_FAILURE(make(segment_mode));
    EXPECT_FALSE(is_marked_after_sweep());
    end_creator();
    EXPECT_TRUE(is_marked_after_sweep());
}

TEST_F(OrphanedSegments, AProgramsOwnSegmentStays) {
    ASSERT_NO_FATAL_FAILURE(make(0600));
    end_creator();
    EXPECT_FALSE(is_marked_after_sweep());
}

}  // namespace
}  // namespace weir
