// A 3-D max pool with indices, and its unpool, through JNA. Shape keys spare Java any mirror of a C struct.
//
//     java -cp /usr/share/java/jna.jar -Djna.library.path=PREFIX/lib Unpool.java

import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.Arrays;

public class Unpool {
    public interface Poolc extends Library {
        Pointer poolc_open(Pointer options, Pointer error);
        void poolc_close(Pointer runtime);
        Pointer poolc_find_key(Pointer runtime, String key, Pointer error);
        long poolc_tensor_bytes(Pointer kernel, int tensor, long batch);
        int poolc_run(Pointer kernel, long batch, Pointer[] inputs, Pointer[] outputs, Pointer options, Pointer error);
    }

    static final Poolc POOLC = Native.load("poolc", Poolc.class);
    static final String LAYER = "f32 ncdhw channels=1 size=2,2,4 kernel=2 indices=i32";

    // A struct poolc_error, and where its message begins.
    static final Memory ERROR = new Memory(1024);
    static final int MESSAGE = 32;

    static void check(boolean succeeded) {
        if (!succeeded)
            throw new IllegalStateException(ERROR.getString(MESSAGE));
    }

    // Runs one sample and returns the outputs, whose sizes the kernel tells.
    static Memory[] run(Pointer runtime, String key, int outputCount, Memory... inputs) {
        Pointer kernel = POOLC.poolc_find_key(runtime, key, ERROR);
        check(kernel != null);
        Memory[] outputs = new Memory[outputCount];
        for (int i = 0; i < outputCount; i++)
            outputs[i] = new Memory(POOLC.poolc_tensor_bytes(kernel, inputs.length + i, 1));
        // JNA writes the arrays back as plain pointers, so it gets copies.
        check(POOLC.poolc_run(kernel, 1, Arrays.copyOf(inputs, inputs.length, Pointer[].class),
                              Arrays.copyOf(outputs, outputCount, Pointer[].class), null, ERROR) == 0);
        return outputs;
    }

    public static void main(String[] arguments) {
        float[] values = {1, 2, 3, 4, 5, 9, 0, 1, 2, 3, 4, 5, 6, 7, 8, 2};
        Memory x = new Memory(Float.BYTES * values.length);
        x.write(0, values, 0, values.length);

        Pointer runtime = POOLC.poolc_open(null, ERROR);
        check(runtime != null);
        try {
            Memory[] pooled = run(runtime, "max " + LAYER, 2, x);
            Memory[] unpooled = run(runtime, "max unpool " + LAYER, 1, pooled);
            System.out.println("y " + Arrays.toString(pooled[0].getFloatArray(0, 2)));
            System.out.println("indices " + Arrays.toString(pooled[1].getIntArray(0, 2)));
            System.out.println("x " + Arrays.toString(unpooled[0].getFloatArray(0, values.length)));
        } finally {
            POOLC.poolc_close(runtime);
        }
    }
}
